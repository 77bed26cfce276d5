"""Incremental construction of an `Answer`."""

from dataclasses import dataclass, field

from dispatch.interpret.types import Answer
from dispatch.reasoners.local.answers.formatting import AnswerFormatter, ensure_trailing_period
from dispatch.reasoners.local.answers.sections import Passage, Quote
from knowledge.facts import Fact, Knowledge


@dataclass
class AnswerBuilder:
    knowledge: Knowledge
    formatter: AnswerFormatter
    sentences: list[str] = field(default_factory=list)
    cited: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    quoted: set[Passage] = field(default_factory=set)

    def append_sentences(self, *sentences: str) -> None:
        """Skip duplicates, because two questions may share an answer."""
        self.sentences += [sentence for sentence in sentences if sentence not in self.sentences]

    def append_quote(self, quote: Quote) -> None:
        self.record_fact(quote.fact)
        texts = [passage.text.lstrip("-•* ") for passage in quote.passages if passage not in self.quoted]
        self.quoted.update(quote.passages)
        if texts:
            self.append_sentences(
                self.formatter.render_phrase("section", value=" ".join(map(ensure_trailing_period, texts)))
            )

    def append_remarks(self, fact: Fact, *remarks: str) -> None:
        """Append `remarks`, such as "It is refundable.", to the sentence that states `fact`."""
        opening = self.formatter.format_fee(fact)
        for index, sentence in enumerate(self.sentences):
            if sentence.startswith(opening):
                self.sentences[index] = " ".join([sentence, *(each for each in remarks if each not in sentence)])

    def record_fact(self, fact: Fact) -> bool:
        """Record `fact` as cited or missing. Return True if it is on file and was not cited before."""
        is_new = fact.key not in self.cited
        (self.cited if fact.on_file else self.missing).append(fact.key)
        return fact.on_file and is_new

    def build_answer(self) -> Answer:
        cited, missing, unknown = (tuple(dict.fromkeys(keys)) for keys in (self.cited, self.missing, self.unknown))
        return Answer(" ".join(self.sentences), cited, missing, unknown)
