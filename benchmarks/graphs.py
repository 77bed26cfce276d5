"""The LangGraph baselines for the dispatch benchmark: four nodes in sequence, on the PostgreSQL checkpointer.

The empty graph does nothing in its nodes. The same-work graph executes the INSERT, UPDATE and DELETE statements of a
real dispatch, recorded beforehand in a transaction that is rolled back: the screen stage's in its first node and the
dispatch stage's in its last, each as one transaction. It makes no reads, builds no SQL and publishes no jobs, so its
time is a lower bound for a LangGraph implementation of the dispatcher with default checkpointing.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle, pairwise
from os import environ
from typing import Any, TypedDict

from django.db import connection, transaction
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import END, START, StateGraph

from conversations.jobs import disable_jobs
from conversations.models import Message
from dispatch.pipeline.process import dispatch_conversation
from dispatch.pipeline.screen import run_message_screening

NODES = ("safety", "identity", "domain", "workflow")
WRITE_KEYWORDS = ("INSERT", "UPDATE", "DELETE")
Statement = tuple[str, Any]  # SQL and parameters.
WritesByNode = dict[str, list[Statement]]


class GraphState(TypedDict):
    body: str


def record_writes(message: Message) -> WritesByNode:
    """Dispatch `message`, roll back, and return the write statements of each stage."""
    assert message.conversation_id
    writes: WritesByNode = {"safety": [], "workflow": []}

    def record_statement(node: str, execute: Callable[..., Any], sql: str, parameters: Any, *args: Any) -> Any:
        if sql.lstrip().upper().startswith(WRITE_KEYWORDS):
            writes[node].append((sql, parameters))
        return execute(sql, parameters, *args)

    with _restore_sequences(), transaction.atomic(), disable_jobs():
        with connection.execute_wrapper(partial(record_statement, "safety")):
            run_message_screening(message.pk)
        with connection.execute_wrapper(partial(record_statement, "workflow")):
            dispatch_conversation(message.conversation_id)
        transaction.set_rollback(True)
    return writes


@contextmanager
def _restore_sequences() -> Iterator[None]:
    """A rollback does not rewind sequences, and the recorded statements refer to the ids that they generated."""
    query = "SELECT sequencename, coalesce(last_value, start_value), last_value IS NOT NULL FROM pg_sequences"
    with connection.cursor() as cursor:
        before = set(cursor.execute(query).fetchall())
        yield
        for sequence_state in before - set(cursor.execute(query).fetchall()):
            cursor.execute("SELECT setval(%s, %s, %s)", sequence_state)


class GraphRunner:
    def __init__(self, checkpointer: PostgresSaver, thread_count: int) -> None:
        self._writes: WritesByNode = {}  # Outside the graph state, so that it is not checkpointed.
        self._thread_ids = cycle(range(thread_count))
        builder = StateGraph(GraphState)
        for node in NODES:
            builder.add_node(node, partial(self._execute_node, node))
        for source, target in pairwise((START, *NODES, END)):
            builder.add_edge(source, target)
        self._graph = builder.compile(checkpointer=checkpointer)

    def invoke_empty(self, **options: Any) -> None:
        self.invoke_with_writes("yes", {}, **options)

    def invoke_with_writes(self, body: str, writes: WritesByNode, **options: Any) -> None:
        self._writes = writes
        self._graph.invoke({"body": body}, {"configurable": {"thread_id": str(next(self._thread_ids))}}, **options)

    def _execute_node(self, node: str, state: GraphState) -> dict[str, Any]:
        if statements := self._writes.get(node):
            with transaction.atomic(), connection.cursor() as cursor:
                for sql, parameters in statements:
                    cursor.execute(sql, parameters)
        return {}


@contextmanager
def open_graph_runner(thread_count: int) -> Iterator[GraphRunner]:
    """`thread_count` is the number of LangGraph checkpoint threads to rotate through."""
    with PostgresSaver.from_conn_string(environ["DATABASE_URL"]) as checkpointer:
        checkpointer.setup()
        yield GraphRunner(checkpointer, thread_count)
