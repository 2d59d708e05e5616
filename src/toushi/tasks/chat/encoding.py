"""Conversations as token ids. The model reads all of them, and learns to write only the answers."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from toushi.data.batching import Batch, Examples, name_part
from toushi.data.chat_template import ChatTemplate, Turn
from toushi.data.readers.skips import Skips
from toushi.data.sampling import Stream
from toushi.data.sequences import Sequences
from toushi.data.tokenizers.bpe import END, Tokenizer
from toushi.data.tokenizers.pretrained import BytePieces
from toushi.errors import InputError
from toushi.messages import Message, counted, say
from toushi.tasks.chat.conversations import Conversation

Marked = tuple[list[int], list[bool]]  # ids, and for each whether it is part of an answer


@dataclass(frozen=True)
class ChatEncoder:
    tokenizer: Tokenizer | BytePieces
    template: ChatTemplate
    ends: Sequence[int]  # each of these ends an answer

    def encode(self, messages: Sequence[Turn]) -> list[int]:
        text = self.template.render(messages)
        if isinstance(self.tokenizer, BytePieces):
            return self.tokenizer.encode([text])[0]
        parts = self.tokenizer.encode(text.split(self.tokenizer.pieces[END]))
        return [piece for ids in parts for piece in (*ids, END)][:-1]

    def mark_answers(
        self, messages: Sequence[Turn], context_only: Container[int] = ()
    ) -> list[Marked]:
        """Return the sequences to train on. Each answer follows the ids that would ask for it.

        Where those begin with the last answer's, as with most templates, one sequence serves both.
        The answers at the places `context_only` are read, but not learned.
        """
        found: list[Marked] = []
        for place, message in enumerate(messages):
            is_learned = message.role == "assistant" and place not in context_only
            if is_learned and place and messages[place - 1].role != "assistant":
                prompt = self.encode(messages[:place])
                answer = self._encode_answer(prompt, messages[: place + 1])
                goes_on = found and prompt[: len(found[-1][0])] == found[-1][0]
                marks = found.pop()[1] if goes_on else []
                marks += [False] * (len(prompt) - len(marks)) + [True] * len(answer)
                found.append((prompt + answer, marks))
        return found

    def examples(self, data: Stream[Conversation], limit: int, training: bool) -> Examples:
        ids = Sequences()
        marks = Sequences()
        skips = Skips(data.name, data.noun)
        too_long = Message(
            "chat-too-long", "longer than the context of {limit:,} tokens", limit=limit
        )
        kept = 0
        for line, messages, context_only in data:
            try:
                # Marking encodes the whole past for each answer, so first see that it can fit.
                is_long = len(messages) > 4 and len(self.encode(messages[:-1])) >= limit
                sequences = [] if is_long else self.mark_answers(messages, context_only)
            except InputError as error:
                raise InputError(
                    "chat-error-at-line",
                    "{data}, line {line}: {cause}",
                    data=data.name,
                    line=line,
                    cause=error,
                ) from None
            if is_long or max(len(tokens) for tokens, _ in sequences) > limit:
                skips.add(line, too_long)
                continue
            ids.extend([tokens for tokens, _ in sequences])
            marks.extend([is_answer for _, is_answer in sequences])
            kept += 1
        skips.report(kept, Message("chat-shorten", "Shorten them, or raise --max-length."))
        say(
            "chat-data-size",
            "{part}: {conversations} of {mean:.1f} tokens (longest {longest:,}); "
            "{share:.0%} of the tokens are answers.",
            part=name_part(training),
            conversations=counted(kept, "conversation"),
            mean=ids.lengths.mean(),
            longest=int(ids.lengths.max()),
            share=marks.ids.mean(),
        )

        def batch(rows: np.ndarray, generator: np.random.Generator | None) -> Batch:
            tokens = ids.pad_rows(rows)  # the causal mask hides padding that comes last
            answers = torch.from_numpy(np.flatnonzero(marks.pad_rows(rows)[:, 1:].numpy()))
            return tokens[:, :-1], answers, tokens[:, 1:].flatten()[answers]

        return Examples(ids.lengths, batch)

    def _encode_answer(self, prompt: list[int], messages: Sequence[Turn]) -> list[int]:
        whole = self.encode(messages)
        if whole[: len(prompt)] == prompt:
            answer = whole[len(prompt) :]
        else:
            (answer,) = self.tokenizer.encode([messages[-1].content])
        ends = [place for place, token in enumerate(answer) if token in self.ends]
        return answer[: ends[-1] + 1] if ends else [*answer, self.ends[0]]
