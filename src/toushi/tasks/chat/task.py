"""Chat: a language model that has learned to continue a conversation with an answer."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from toushi.config.options import Settings
from toushi.console import shorten
from toushi.data.batching import Batch, Examples
from toushi.data.chat_template import PLAIN, ChatTemplate, Turn
from toushi.data.nearest import nearest_texts
from toushi.data.places import name_line
from toushi.data.sampling import Stream, chunks
from toushi.data.tokenizers.bpe import END, Tokenizer, choose_vocab_size
from toushi.data.tokenizers.pretrained import BytePieces
from toushi.decoding.sampling import Sampler
from toushi.decoding.scorer import WindowScorer
from toushi.errors import InputError
from toushi.messages import Message, counted, warn
from toushi.models.outputs import (
    Loss,
    Metrics,
    Outcome,
    Outcomes,
    Prediction,
    Reply,
    Scores,
    device_of,
    note_cut_off,
    notice_summaries,
)
from toushi.models.text_writer import next_token_loss
from toushi.nn import LanguageModel
from toushi.tasks import settings_for
from toushi.tasks.chat import FLAGS
from toushi.tasks.chat.conversations import (
    Conversation,
    UnusableConversation,
    parse_messages,
    read_conversations,
)
from toushi.tasks.chat.encoding import ChatEncoder
from toushi.tasks.chat.scores import compute_chrf, count_character_ngrams, score_answers
from toushi.tasks.decoder_base import DEFAULT_NEW_TOKENS, DecoderTask
from toushi.tasks.exhibits import Example
from toushi.tasks.explanation import Explanation, as_sentences
from toushi.tasks.interchange import DecoderText, PretrainedChat
from toushi.tasks.saved import Saved
from toushi.tasks.sizing import Budget
from toushi.tasks.traits import Traits
from toushi.validation import Count, convert, require

Conversations = Stream[Conversation]
Model = LanguageModel

DEFAULT_CONTEXT = 512
CONVERSATIONS_SAMPLED = 20_000  # for the tokenizer, and for the baseline
TOKENS_AT_ONCE = 8192  # that the caches of a batch may grow to
DEFAULT_SAMPLER = Sampler(temperature=0)
LIKE_LENGTHS = 64  # prompts further apart than this do not share a batch


class Chat(DecoderTask[Conversations]):
    name = "chat"
    unit = "conversation"
    flags = FLAGS
    traits = Traits(
        reads_a_source=False, starts_from=("lm",), shows_starting_model=True, scored_in_training=32
    )

    template: Saved[ChatTemplate] = ChatTemplate("")  # an `lm` has neither
    ends: Saved[Sequence[Count]] = ()

    def read(
        self,
        paths: Sequence[Path],
        columns: str | None,
        *,
        training: bool = True,
        encoding: str | None = None,
        group: str | None = None,
    ) -> Conversations:
        return read_conversations(paths, columns, encoding)

    def fit(self, train: Conversations, budget: Budget) -> None:
        some = train.sample(CONVERSATIONS_SAMPLED)
        plain = ChatTemplate(PLAIN)
        texts = [plain.render(conversation.messages) for conversation in some]
        size = self.settings.vocab_size or choose_vocab_size(texts, len(some) / len(train))
        self.tokenizer = Tokenizer.learn(texts, size, sentences=False)
        self.context = self.settings.max_length or DEFAULT_CONTEXT
        self._use_plain_template()
        warn(
            "chat-from-nothing",
            "Without --init, the model will know nothing but these conversations.",
        )

    def adopt(self, pretrained: object) -> bool:
        if not isinstance(pretrained, PretrainedChat):
            return False
        self.adopt_decoder(pretrained.decoder)
        self.template = pretrained.template
        self.ends = pretrained.ends
        return True

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        if not (self.template.source and self.ends):  # as when --init names an `lm`
            self._use_plain_template()
        cause = Message("damage-end-token", "an end token is not among the pieces")
        require(max(self.ends) < len(self.tokenizer), cause)

    def examples(self, data: Conversations, *, training: bool) -> Examples:
        return self._encoder.examples(data, self.settings.max_length or self.context, training)

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        given, answers, labels = batch
        return next_token_loss(model.decoder(given), model.output, answers, labels, smoothing)

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        asked = [text for text in inputs if text.strip()]
        prompts = [self._encode_prompt([Turn("user", text)], options) for text in asked]
        found = dict(zip(asked, self._answer_prompts(model, prompts, options), strict=True))
        return [found.get(text, Prediction("", "")) for text in inputs]

    def stream(self, model: Model, text: str, options: Settings) -> Iterator[str]:
        messages = [{"role": "user", "content": text}]
        return self.reply(model, messages, options).parts if text.strip() else iter(())

    def reply(
        self, model: Model, messages: object, options: Settings, forget: bool = False
    ) -> Reply:
        try:
            conversation = parse_messages(messages)
        except UnusableConversation as fault:
            raise InputError(
                "chat-unanswerable",
                "A conversation {reason} cannot be answered.",
                reason=fault.reason,
            ) from None
        if not conversation or conversation[-1].role != "user":
            raise InputError("chat-user-not-last", "The last message must be the user's.")
        whole = _add_system_message(conversation, options)
        kept = self._forget_oldest(whole) if forget else whole
        prompt = self._encode_prompt(kept, options)
        forgotten = len(whole) - len(kept)
        if forgotten:
            warn(
                "chat-context-full",
                "The context is full, so the first {messages} are left out.",
                messages=counted(forgotten, "message"),
            )
        written: list[int] = []

        def tokens() -> Iterator[int]:
            for _, token in self._generate(model, [prompt], options):
                written.append(token)
                yield token

        return Reply(self._decode_answer(tokens()), prompt, written, self.ends, forgotten)

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        reply = self.reply(model, [{"role": "user", "content": text}], options)
        output = "".join(reply.parts)
        sampler = options.override(DEFAULT_SAMPLER)
        found = self.explain_generation(model, reply.prompt, reply.written, output, sampler)
        notices = as_sentences(self._make_prediction(reply.written).notices)
        return replace(found, notices=[*notices, *found.notices])

    def evaluate(self, model: Model, data: Conversations, options: Settings) -> Scores:
        asked, found = self._answer_last_prompts(model, data)
        for summary in notice_summaries([name_line(x.line) for x in asked], found, self.unit):
            warn(summary)
        return Scores(len(asked), score_answers([one.output for one in found], asked))

    def outcomes(self, model: Model, data: Conversations, options: Settings) -> Outcomes:
        examples = {}
        conversations, predictions = self._answer_last_prompts(model, data)
        for asked, one in zip(conversations, predictions, strict=True):
            counts = count_character_ngrams(one.output, asked.answer)
            outcome = Outcome(asked.prompt, asked.answer, one.output, compute_chrf(counts), counts)
            examples[asked.line, asked.prompt] = outcome
        return Outcomes("chrf", examples, compute_chrf)

    def baseline_notes(self, train: Conversations) -> list[tuple[str, str]]:
        return [(one.prompt, one.answer) for one in train.sample(CONVERSATIONS_SAMPLED)]

    def baselines(self, notes: Any, data: Conversations, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        asked = self._select_answerable(data)
        known = convert(notes, list[tuple[str, str]])
        require(known, Message("damage-no-conversations", "it holds no conversations"))
        nearest = nearest_texts([one.prompt for one in asked], [prompt for prompt, _ in known])
        return {"nearest_prompt": score_answers([known[index][1] for index in nearest], asked)}

    def example(self, valid: Conversations) -> Example:
        return Example("\n".join(" ".join(one.prompt.split()) for one in valid.sample(2)))

    def preview(self, model: Model, valid: Conversations) -> list[str]:
        asked = self._select_answerable(valid)[:2]
        options = _make_options(max_new_tokens=20)
        prompts = [self._encode_prompt(one.messages[:-1], options) for one in asked]
        both = zip(asked, self._answer_prompts(model, prompts, options), strict=True)
        return [f"{shorten(' '.join(x.prompt.split()))} -> {shorten(y.text)}" for x, y in both]

    def decoder_text(self) -> DecoderText:
        return DecoderText(self.tokenizer, self.context, self.ends, self.template)

    @property
    def _encoder(self) -> ChatEncoder:
        return ChatEncoder(self.tokenizer, self.template, self.ends)

    def _use_plain_template(self) -> None:
        end = self.tokenizer.end_of_text if self.imported else END
        if end is None:
            raise InputError(
                "chat-no-end-token",
                "This model has no end-of-text token, so its answers could not end.",
            )
        self.template = ChatTemplate(PLAIN, eos_token=self.tokenizer.pieces[end])
        self.ends = [end]

    def _forget_oldest(self, messages: list[Turn]) -> list[Turn]:
        """Leave out as few exchanges as leave a quarter of the context for the answer."""
        first = 1 if messages[0].role == "system" else 0  # the system's message always stays

        def keep_from(start: int) -> list[Turn]:
            return messages[:first] + messages[start:]

        def fits(start: int) -> bool:
            return len(self._encoder.encode(keep_from(start))) <= 0.75 * self.context

        starts = range(first, len(messages), 2)
        return keep_from(starts[bisect_left(starts, True, hi=len(starts) - 1, key=fits)])

    def _encode_prompt(self, messages: list[Turn], options: Settings) -> list[int]:
        ids = self._encoder.encode(_add_system_message(messages, options))
        if not 0 < len(ids) < self.context:
            raise InputError(
                "chat-prompt-too-long",
                "The conversation that ends with {text} has {tokens:,} tokens, and this model's "
                "context holds {context:,}, with the answer. Shorten it.",
                text=repr(shorten(messages[-1].content, 40)),
                tokens=len(ids),
                context=self.context,
            )
        return ids

    def _select_answerable(self, data: Conversations) -> list[Conversation]:
        asked = [one for one in data if len(self._encoder.encode(one.messages[:-1])) < self.context]
        if not asked:
            raise InputError(
                "chat-none-fits",
                "{data}: none fits the context of {context:,} tokens.",
                data=data.name,
                context=self.context,
            )
        return asked

    def _answer_last_prompts(
        self, model: Model, data: Conversations
    ) -> tuple[list[Conversation], list[Prediction]]:
        asked = self._select_answerable(data)
        if len(asked) < len(data):
            warn(
                "chat-left-out",
                "Left out {conversations} longer than the context.",
                conversations=counted(len(data) - len(asked), "conversation"),
            )
        longest = max(map(len, self.tokenizer.encode([one.answer for one in asked])))
        options = _make_options(max_new_tokens=max(DEFAULT_NEW_TOKENS, longest + 1))
        prompts = [self._encode_prompt(one.messages[:-1], options) for one in asked]
        return asked, self._answer_prompts(model, prompts, options)

    def _answer_prompts(
        self, model: Model, prompts: Sequence[list[int]], options: Settings
    ) -> list[Prediction]:
        written: list[list[int]] = [[] for _ in prompts]
        alike = defaultdict(list)  # the numbers of prompts of about one length
        for number in sorted(range(len(prompts)), key=lambda number: len(prompts[number])):
            alike[len(prompts[number]) // LIKE_LENGTHS].append(number)
        for numbers in alike.values():
            prompt = prompts[numbers[-1]]
            longest = len(prompt) + self._count_new_tokens(prompt, options)
            for some in chunks(numbers, max(TOKENS_AT_ONCE // longest, 1)):
                for row, token in self._generate(model, [prompts[n] for n in some], options):
                    written[some[row]].append(token)
        return [self._make_prediction(tokens) for tokens in written]

    def _make_prediction(self, tokens: list[int]) -> Prediction:
        answer = "".join(self._decode_answer(tokens))
        has_ended = bool(tokens) and tokens[-1] in self.ends
        prediction = Prediction(answer, "\\n".join(answer.splitlines()))
        return prediction if has_ended else replace(prediction, notices=[note_cut_off(len(tokens))])

    def _count_new_tokens(self, prompt: list[int], options: Settings) -> int:
        """Return how many tokens may be written after this prompt."""
        limit = DEFAULT_NEW_TOKENS if options.max_new_tokens is None else options.max_new_tokens
        return min(limit, self.context - len(prompt))

    @torch.inference_mode()
    def _generate(
        self, model: Model, prompts: Sequence[list[int]], options: Settings
    ) -> Iterator[tuple[int, int]]:
        """Yield each new token, after the number of the prompt that it continues."""
        special = [token for token in range(self.tokenizer.first_writable) if token != END]
        forbidden = torch.tensor(special, dtype=torch.long, device=device_of(model))
        sampler = options.override(DEFAULT_SAMPLER)
        scorer = WindowScorer(model, self.context, options.cache)
        limits = [self._count_new_tokens(prompt, options) for prompt in prompts]
        if all(limits):
            yield from sampler.continue_prompts(scorer, prompts, limits, self.ends, forbidden)

    def _decode_answer(self, tokens: Iterable[int]) -> Iterator[str]:
        # Such a tokenizer puts a space before the first word too.
        adds_space = isinstance(self.tokenizer, BytePieces) and not self.tokenizer.is_byte_level
        for number, part in enumerate(self.decode_stream(x for x in tokens if x not in self.ends)):
            yield part.removeprefix(" ") if adds_space and number == 0 else part


def _add_system_message(messages: list[Turn], options: Settings) -> list[Turn]:
    if options.system and messages[0].role != "system":
        return [Turn("system", options.system), *messages]
    return messages


def _make_options(**values: Any) -> Settings:
    return settings_for(Chat.name, "predict", values)
