"""Views that show the knowledge given to Clara and answer a test question without storing or sending anything."""

from typing import Any

from django import forms
from django.http import HttpResponse
from django.urls import path

from dispatch.interpret.types import Answer
from dispatch.lanes.registry import get_registry
from dispatch.nlp.language_detection import detect_language
from dispatch.reasoners import types
from dispatch.reasoners.choose import get_reasoner
from dispatch.safety import emergency_detection as safety
from dispatch.safety.restricted_topics import detect_restricted_topic
from knowledge.facts import AVAILABILITY
from knowledge.portfolio.access import Permission
from knowledge.prompt_context import render_knowledge, split_facts_at_limit
from propflow.dashboard.decorators import POST, Request, dashboard_view
from propflow.dashboard.knowledge.common import PropertyKnowledge


class QuestionForm(forms.Form):
    question = forms.CharField(max_length=1000)
    resident = forms.BooleanField(required=False)


@dashboard_view(Permission.READ)
def show_clara_knowledge(request: Request, pk: int) -> HttpResponse:
    property_knowledge = PropertyKnowledge(request, pk)
    knowledge = property_knowledge.knowledge
    heading, *lines = render_knowledge(knowledge).split("\n")
    retrieved_facts = [knowledge.facts[AVAILABILITY], *split_facts_at_limit(knowledge)[1]]
    return property_knowledge.render("clara.html", block_heading=heading, lines=lines, retrieved_facts=retrieved_facts)


@dashboard_view(Permission.WORK, POST)
def submit_test_question(request: Request, pk: int) -> HttpResponse:
    property_knowledge, form = PropertyKnowledge(request, pk), QuestionForm(request.POST)
    if not form.is_valid():
        return property_knowledge.render("reply.html", error="Type a question of up to 1,000 characters.")
    question = form.cleaned_data["question"]
    persona = types.Persona.RESIDENT if form.cleaned_data["resident"] else types.Persona.LEASING
    return property_knowledge.render(
        "reply.html", question=question, **evaluate_test_question(property_knowledge, question, persona)
    )


def evaluate_test_question(
    property_knowledge: PropertyKnowledge, question: str, persona: types.Persona
) -> dict[str, Any]:
    """Run the dispatcher's steps in its order: emergency detection, restricted topics, then the reasoner."""
    if safety.detect_emergency(question).level is safety.Level.SURE:
        return {"emergency": True}
    if restricted_topic := detect_restricted_topic(question):
        return {"restricted_topic": restricted_topic.value}
    property, facts = property_knowledge.property, property_knowledge.knowledge.facts
    result = get_reasoner().interpret(
        types.ReasonerRequest(
            question,
            persona,
            property.name,
            property.local(),
            detect_language(question),
            catalog=get_registry().catalogs[persona],
            knowledge=lambda: property_knowledge.knowledge,
        )
    )
    answer = result.answer or Answer()
    return {
        "emergency": result.emergency,
        "answer": answer,
        "cited": [facts[key] for key in answer.cited if key in facts],
        "missing": [facts[key] for key in answer.missing if key in facts],
        "usage": result.usage,
    }


urlpatterns = [
    path("knowledge/<int:pk>/clara/", show_clara_knowledge, name="knowledge-clara"),
    path("knowledge/<int:pk>/clara/ask/", submit_test_question, name="knowledge-ask"),
]
