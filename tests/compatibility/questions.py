"""Sorts the questions into recordings. Only the recording of a new release reads these lists."""

import re
from pathlib import Path

import command_questions
import learning_questions
import named_questions
import python_questions
import retuned_questions
import route_questions
import stored_questions
import text_questions
import torch_questions
import workload_questions
from question_forms import SERVE_STORED
from session import Json, Session, routes_of, session_with_files


def check_routes_are_covered(session: Session, questions: list[Json]) -> None:
    for route, parameters in routes_of(session.ask_http("GET", "/openapi.json")["body"]).items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", route)
        asked = [q for q in questions if re.fullmatch(pattern, f"{q.get('method')} {q.get('path')}")]
        given = {name for question in asked for name in question["params"]}
        missing = parameters.keys() - given - set(re.findall(r"\{(\w+)\}", route))
        if missing or not asked:
            raise RuntimeError(f"add a question for {route} {sorted(missing)}")


def all_questions(program: Path, source: Path, release: Path) -> dict[str, list[Json]]:
    with session_with_files(program, release) as session:
        for question in SERVE_STORED:
            session.ask(question)
        routes = route_questions.routes()
        named = named_questions.named_problems() + named_questions.server_configs()
        check_routes_are_covered(session, routes + named)
        # A config that ran must keep running. One that was refused may run one day.
        applying: list[Json] = []
        refused: list[Json] = []
        for question in text_questions.applicability(session):
            (applying if session.ask(question)["body"]["applies"] else refused).append(question)
        return {
            "promised/problems": text_questions.problems(),
            "promised/perfconfigs": text_questions.perfconfigs() + applying,
            "promised/database": stored_questions.stored_answers(session),
            "promised/files": stored_questions.files(),
            "promised/routes": routes,
            "promised/commands": [
                *command_questions.flags(session),
                *command_questions.sweeps_by_id(session),
                *command_questions.worker(),
                *command_questions.commands(),
            ],
            "promised/python": python_questions.python(),
            "promised/named": named,
            "promised/named_python": named_questions.python(),
            "promised/kernel_sources": named_questions.kernel_sources(),
            "promised/triton": named_questions.triton(),
            "promised/workloads": [
                *workload_questions.lists(),
                *workload_questions.weighted_sweeps(session),
                *workload_questions.compile_cache(),
            ],
            "promised/retuned": [
                *retuned_questions.exchanges(),
                *retuned_questions.files(),
                *retuned_questions.forgetting(session),
            ],
            "promised/learning": [*learning_questions.curves(), *learning_questions.training()],
            "promised/torch": torch_questions.torch_calls(),
            "current/refusals": text_questions.refusals() + refused,
            "current/spaces": text_questions.spaces(),
            "current/tables": text_questions.tables(source),
            "current/predictions": stored_questions.predictions(),
        }
