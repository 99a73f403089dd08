"""One shape for every error."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ..views.fields import View


class Problem(View):
    status: int
    code: str
    """The status in words, such as not-found."""
    message: str
    """The cause and the remedy."""


class Error(View):
    error: Problem


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error} for status in statuses}


def error_response(status: int, message: str, headers: Any = None) -> JSONResponse:
    code = HTTPStatus(status).name.lower().replace("_", "-")
    error = Error(error=Problem(status=status, code=code, message=message))
    return JSONResponse(error.model_dump(), status, headers)


def answer_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> JSONResponse:
        is_bare = error.detail == HTTPStatus(error.status_code).phrase
        message = (
            f"{error.detail}. /openapi.json lists the routes, which all take GET."
            if is_bare
            else error.detail
        )
        return error_response(error.status_code, message, error.headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        return error_response(400, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors()))
