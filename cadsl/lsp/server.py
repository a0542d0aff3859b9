"""The Language Server Protocol's messages, each handed to the module that answers it."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lark import Token
from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.workspace import PositionCodec

from cadsl.lsp.answers import Description
from cadsl.lsp.completion import list_completions
from cadsl.lsp.diagnostics import place_problem
from cadsl.lsp.document import Document, get_span
from cadsl.lsp.highlighting import TOKEN_TYPES, encode_tokens
from cadsl.lsp.hover import find_topic, format_hover
from cadsl.lsp.outline import Outline
from cadsl.lsp.worker import NoAnswerError, Worker
from cadsl.version import __version__

_PAUSE = 0.15
"""Seconds without a keystroke before a text is checked, so that a word is not read half typed."""


@dataclass
class OpenFile:
    """A version of a file in the editor, the last one that had no errors, and its check."""

    text: str
    version: int | None
    path: Path
    codec: PositionCodec
    sound_text: str | None = None
    check: asyncio.Task[None] | None = None

    @cached_property
    def outline(self) -> Outline:
        """Worked out when first needed: most versions are replaced before that."""
        return Outline(Document(self.text, self.path, self.codec))

    def find_word(self, position: types.Position) -> Token | None:
        """The name or keyword at a position."""
        document = self.outline.document
        token = document.find_token(document.to_offset(position))
        return token if token and token.isidentifier() else None

    def cancel_check(self) -> None:
        """Publish nothing more about this version."""
        if self.check:
            self.check.cancel()


class SpecServer(LanguageServer):
    """The open files, and the process that reads them."""

    def __init__(self) -> None:
        # Whole texts, because pygls applies edits to lines that also end at form feeds and U+2028.
        super().__init__(
            "cadsl", __version__, text_document_sync_kind=types.TextDocumentSyncKind.Full
        )
        self.files: dict[str, OpenFile] = {}
        self.worker = Worker()

    def refresh(self, uri: str, pause: float = 0) -> None:
        """Take the editor's present text of a file, and check it after a pause."""
        written = self.workspace.get_text_document(uri)
        file = OpenFile(
            written.source, written.version, Path(written.path), self.workspace.position_codec
        )
        if earlier := self.files.get(uri):
            earlier.cancel_check()
            file.sound_text = earlier.sound_text
        self.files[uri] = file
        file.check = asyncio.create_task(self._check(uri, file, pause))

    def publish(self, uri: str, found: list[types.Diagnostic], version: int | None = None) -> None:
        """Replace all that the editor shows of a file's problems."""
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, version))

    async def _check(self, uri: str, file: OpenFile, pause: float) -> None:
        await asyncio.sleep(pause)
        document = file.outline.document
        if file.path.suffix == ".md" and not document.code_spans:
            self.publish(uri, [], file.version)
            return
        try:
            problems = await self.worker.call("find_problems", file.text, file.path)
        except NoAnswerError as error:
            found = [
                types.Diagnostic(
                    document.to_range(*document.find_line(0)),
                    f"this spec was not checked: {error}; try `cadsl check`",
                    severity=types.DiagnosticSeverity.Warning,
                    source="cadsl",
                )
            ]
        else:
            found = [place_problem(problem, file.outline) for problem in problems]
            if all(problem.is_dead_clause for problem in problems):
                file.sound_text = file.text
        self.publish(uri, found, file.version)


def _open(server: SpecServer, params: types.DidOpenTextDocumentParams) -> None:
    server.refresh(params.text_document.uri)


def _change(server: SpecServer, params: types.DidChangeTextDocumentParams) -> None:
    server.refresh(params.text_document.uri, _PAUSE)


def _save(server: SpecServer, params: types.DidSaveTextDocumentParams) -> None:
    """Check every open file again, since any may read the one that was saved."""
    for uri in server.files:
        server.refresh(uri)


def _close(server: SpecServer, params: types.DidCloseTextDocumentParams) -> None:
    if file := server.files.pop(params.text_document.uri, None):
        file.cancel_check()
    server.publish(params.text_document.uri, [])


def _complete(server: SpecServer, params: types.CompletionParams) -> list[types.CompletionItem]:
    if not (file := server.files.get(params.text_document.uri)):
        return []
    return list_completions(file.outline, file.outline.document.to_offset(params.position))


def _go_to_definition(server: SpecServer, params: types.DefinitionParams) -> types.Location | None:
    file = server.files.get(params.text_document.uri)
    word = file.find_word(params.position) if file else None
    if not (file and word and (definition := file.outline.find_definition(word))):
        return None
    place = file.outline.document.to_range(*get_span(definition.name))
    return types.Location(params.text_document.uri, place)


async def _hover(server: SpecServer, params: types.HoverParams) -> types.Hover | None:
    file = server.files.get(params.text_document.uri)
    word = file.find_word(params.position) if file else None
    if not (file and word and (topic := find_topic(file.outline, word))):
        return None
    if file.check:
        await asyncio.wait([file.check])
    description = Description()
    if file.sound_text is not None:
        with suppress(NoAnswerError):
            description = await server.worker.call(
                "describe_name", file.sound_text, file.path, topic.name, topic.kind, topic.rule
            )
    text = format_hover(topic, description, is_outdated=file.sound_text != file.text)
    return types.Hover(
        types.MarkupContent(types.MarkupKind.Markdown, text),
        file.outline.document.to_range(*get_span(word)),
    )


def _highlight(server: SpecServer, params: types.SemanticTokensParams) -> types.SemanticTokens:
    file = server.files.get(params.text_document.uri)
    return types.SemanticTokens(encode_tokens(file.outline) if file else [])


def serve() -> None:
    """Answer an editor on standard input and output until it says to exit, or goes away."""
    server = SpecServer()
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_open)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_change)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_save)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_close)
    server.feature(types.TEXT_DOCUMENT_COMPLETION)(_complete)
    server.feature(types.TEXT_DOCUMENT_DEFINITION)(_go_to_definition)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
    legend = types.SemanticTokensLegend(TOKEN_TYPES, [])
    server.feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, legend)(_highlight)
    # The protocol gets streams of its own, which no library's print and no child can disturb.
    with os.fdopen(os.dup(0), "rb") as requests, os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        try:
            server.start_io(requests, answers)
        finally:
            server.worker.close()
