"""Chat: a language model that has learned to continue a conversation with an answer."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from sacrebleu.metrics import CHRF

from toushi.config.options import Settings
from toushi.console import shorten
from toushi.data.batching import Batch, Examples
from toushi.data.chat_template import PLAIN, ChatTemplate, Turn
from toushi.data.nearest import nearest_texts
from toushi.data.sampling import Stream, chunks
from toushi.data.tokenizers.bpe import END, Tokenizer, choose_vocab_size
from toushi.data.tokenizers.pretrained import BytePieces
from toushi.decoding.sampling import Sampler
from toushi.decoding.scorer import WindowScorer
from toushi.errors import InputError
from toushi.messages import counted, say
from toushi.models.outputs import (
    Loss,
    Metrics,
    Outcome,
    Outcomes,
    Prediction,
    Reply,
    Scores,
    device_of,
    notice_summaries,
)
from toushi.models.text_writer import next_token_loss
from toushi.nn import LanguageModel
from toushi.tasks import settings_for
from toushi.tasks.chat import FLAGS
from toushi.tasks.chat.conversations import Conversation, Unusable, as_messages, read_conversations
from toushi.tasks.chat.encoding import ChatEncoder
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
        some, plain = train.sample(CONVERSATIONS_SAMPLED), ChatTemplate(PLAIN)
        texts = [plain.render(conversation.messages) for conversation in some]
        size = self.settings.vocab_size or choose_vocab_size(texts, len(some) / len(train))
        self.tokenizer = Tokenizer.learn(texts, size, sentences=False)
        self.context = self.settings.max_length or DEFAULT_CONTEXT
        self._use_plain_template()
        say("Without --init, the model will know nothing but these conversations.")

    def adopt(self, pretrained: object) -> bool:
        if isinstance(pretrained, PretrainedChat):
            self.take_over(pretrained.decoder)
            self.template, self.ends = pretrained.template, pretrained.ends
        return isinstance(pretrained, PretrainedChat)

    def restore(self, read: Callable[[str], bytes]) -> None:
        super().restore(read)
        if not (self.template.source and self.ends):
            self._use_plain_template()
        require(max(self.ends) < len(self.tokenizer), "an end token is not among the pieces")

    def examples(self, data: Conversations, *, training: bool) -> Examples:
        return self._encoder.examples(data, self.settings.max_length or self.context, training)

    def loss(self, model: Model, batch: Batch, smoothing: float) -> Loss:
        given, answers, labels = batch
        return next_token_loss(model.decoder(given), model.output, answers, labels, smoothing)

    def predict(self, model: Model, inputs: Sequence[str], options: Settings) -> list[Prediction]:
        asked = [text for text in inputs if text.strip()]
        prompts = [self._prompt([Turn("user", text)], options) for text in asked]
        found = dict(zip(asked, self._predictions(model, prompts, options), strict=True))
        return [found.get(text, Prediction("", "")) for text in inputs]

    def stream(self, model: Model, text: str, options: Settings) -> Iterator[str]:
        messages = [{"role": "user", "content": text}]
        return self.reply(model, messages, options).parts if text.strip() else iter(())

    def reply(
        self, model: Model, messages: object, options: Settings, forget: bool = False
    ) -> Reply:
        try:
            conversation = as_messages(messages)
        except Unusable as fault:
            raise InputError(f"A conversation {fault} cannot be answered.") from None
        if not conversation or conversation[-1].role != "user":
            raise InputError("The last message must be the user's.")
        prompt, written = self._prompt(conversation, options, forget), list[int]()

        def tokens() -> Iterator[int]:
            for _, token in self._written(model, [prompt], options):
                written.append(token)
                yield token

        return Reply(self._text(tokens()), prompt, written, self.ends)

    def explain(self, model: Model, text: str, options: Settings) -> Explanation:
        reply = self.reply(model, [{"role": "user", "content": text}], options)
        output = "".join(reply.parts)
        sampler = options.override(DEFAULT_SAMPLER)
        found = self.explanation(model, reply.prompt, reply.written, output, sampler)
        notices = as_sentences(self._prediction(reply.written).notices)
        return replace(found, notices=[*notices, *found.notices])

    def evaluate(self, model: Model, data: Conversations, options: Settings) -> Scores:
        asked, found = self._last_answers(model, data)
        for summary in notice_summaries([f"line {x.line}" for x in asked], found, self.unit):
            say(summary)
        return Scores(len(asked), _metrics([one.output for one in found], asked))

    def outcomes(self, model: Model, data: Conversations, options: Settings) -> Outcomes:
        chrf, examples = CHRF(), {}
        for asked, one in zip(*self._last_answers(model, data), strict=True):
            # sacrebleu's own bootstrap takes a score apart with these two methods.
            texts = [one.output.strip()], [[asked.answer.strip()]]
            (counts,) = chrf._extract_corpus_statistics(*texts)
            score = chrf._compute_score_from_stats(counts).score
            outcome = Outcome(asked.prompt, asked.answer, one.output, score, counts)
            examples[asked.line, asked.prompt] = outcome
        return Outcomes("chrf", examples, lambda x: chrf._compute_score_from_stats([*x]).score)

    def baseline_notes(self, train: Conversations) -> list[tuple[str, str]]:
        return [(one.prompt, one.answer) for one in train.sample(CONVERSATIONS_SAMPLED)]

    def baselines(self, notes: Any, data: Conversations, options: Settings) -> dict[str, Metrics]:
        if notes is None:
            return {}
        asked, known = self._answerable(data), convert(notes, list[tuple[str, str]])
        require(known, "it holds no conversations")
        nearest = nearest_texts([one.prompt for one in asked], [prompt for prompt, _ in known])
        return {"nearest_prompt": _metrics([known[index][1] for index in nearest], asked)}

    def example(self, valid: Conversations) -> Example:
        return Example("\n".join(" ".join(one.prompt.split()) for one in valid.sample(2)))

    def preview(self, model: Model, valid: Conversations) -> list[str]:
        asked, options = self._answerable(valid)[:2], _options(max_new_tokens=20)
        prompts = [self._prompt(one.messages[:-1], options) for one in asked]
        both = zip(asked, self._predictions(model, prompts, options), strict=True)
        return [f"{shorten(' '.join(x.prompt.split()))} -> {shorten(y.text)}" for x, y in both]

    def decoder_text(self) -> DecoderText:
        return DecoderText(self.tokenizer, self.context, self.ends, self.template)

    @property
    def _encoder(self) -> ChatEncoder:
        return ChatEncoder(self.tokenizer, self.template, self.ends)

    def _use_plain_template(self) -> None:
        end = self.tokenizer.end_of_text if self.imported else END
        if end is None:
            raise InputError("This model has no end-of-text token, so its answers could not end.")
        self.template, self.ends = ChatTemplate(PLAIN, "", self.tokenizer.pieces[end]), [end]

    def _prompt(self, messages: list[Turn], options: Settings, forget: bool = False) -> list[int]:
        if options.system and messages[0].role != "system":
            messages = [Turn("system", options.system), *messages]
        ids, first, count = self._encoder.ids(messages), messages[0].role == "system", len(messages)
        while forget and len(ids) > 0.75 * self.context and len(messages) > first + 2:
            messages = messages[:first] + messages[first + 2 :]
            ids = self._encoder.ids(messages)
        if len(messages) < count and len(ids) < self.context:
            say(f"The context is full, so the first {count - len(messages)} messages are left out.")
        if not 0 < len(ids) < self.context:
            raise InputError(
                f"The conversation that ends with {shorten(messages[-1].content, 40)!r} has "
                f"{len(ids):,} tokens, and this model's context holds {self.context:,}, with the "
                "answer. Shorten it."
            )
        return ids

    def _answerable(self, data: Conversations) -> list[Conversation]:
        asked = [one for one in data if len(self._encoder.ids(one.messages[:-1])) < self.context]
        if not asked:
            raise InputError(f"{data.name}: none fits the context of {self.context:,} tokens.")
        return asked

    def _last_answers(
        self, model: Model, data: Conversations
    ) -> tuple[list[Conversation], list[Prediction]]:
        if left_out := len(data) - len(asked := self._answerable(data)):
            say(f"Left out {counted(left_out, self.unit)} longer than the context.")
        longest = max(map(len, self.tokenizer.encode([one.answer for one in asked])))
        options = _options(max_new_tokens=max(DEFAULT_NEW_TOKENS, longest + 1))
        prompts = [self._prompt(one.messages[:-1], options) for one in asked]
        return asked, self._predictions(model, prompts, options)

    def _predictions(
        self, model: Model, prompts: Sequence[list[int]], options: Settings
    ) -> list[Prediction]:
        alike, written = defaultdict(list), [list[int]() for _ in prompts]
        for number in sorted(range(len(prompts)), key=lambda number: len(prompts[number])):
            alike[len(prompts[number]) // LIKE_LENGTHS].append(number)
        for numbers in alike.values():
            longest = len(prompt := prompts[numbers[-1]]) + self._limit(prompt, options)
            for some in chunks(numbers, max(TOKENS_AT_ONCE // longest, 1)):
                for row, token in self._written(model, [prompts[n] for n in some], options):
                    written[some[row]].append(token)
        return [self._prediction(tokens) for tokens in written]

    def _prediction(self, tokens: list[int]) -> Prediction:
        answer = "".join(self._text(tokens))
        one = Prediction(answer, "\\n".join(answer.splitlines()))
        cut = f"the output was cut off at its length limit of {len(tokens)} tokens"
        return one if tokens and tokens[-1] in self.ends else replace(one, notices=[cut])

    def _limit(self, prompt: list[int], options: Settings) -> int:
        limit = DEFAULT_NEW_TOKENS if options.max_new_tokens is None else options.max_new_tokens
        return min(limit, self.context - len(prompt))

    @torch.inference_mode()
    def _written(
        self, model: Model, prompts: Sequence[list[int]], options: Settings
    ) -> Iterator[tuple[int, int]]:
        special = [token for token in range(self.tokenizer.first_writable) if token != END]
        forbidden = torch.tensor(special, dtype=torch.long, device=device_of(model))
        sampler = options.override(DEFAULT_SAMPLER)
        scorer = WindowScorer(model, self.context, options.cache)
        if all(limits := [self._limit(prompt, options) for prompt in prompts]):
            yield from sampler.continue_prompts(scorer, prompts, limits, self.ends, forbidden)

    def _text(self, tokens: Iterable[int]) -> Iterator[str]:
        # Such a tokenizer puts a space before the first word too.
        adds_space = isinstance(self.tokenizer, BytePieces) and not self.tokenizer.is_byte_level
        for number, part in enumerate(self.spelled(x for x in tokens if x not in self.ends)):
            yield part.removeprefix(" ") if adds_space and number == 0 else part


def _options(**values: Any) -> Settings:
    return settings_for(Chat.name, "predict", values)


def _metrics(outputs: Sequence[str], asked: Sequence[Conversation]) -> Metrics:
    outputs, answers = [text.strip() for text in outputs], [one.answer.strip() for one in asked]
    return {
        "chrf": CHRF().corpus_score(outputs, [answers]).score,
        "exact_match": sum(map(str.__eq__, outputs, answers)) / len(answers),
    }
