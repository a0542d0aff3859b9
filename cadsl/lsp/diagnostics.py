"""Where in the editor's text a problem is underlined. The reader gives only where it begins."""

from lsprotocol.types import Diagnostic, DiagnosticSeverity, DiagnosticTag

from cadsl.language.syntax.source import unquote
from cadsl.lsp.answers import Problem
from cadsl.lsp.document import Document, find_extent, get_span
from cadsl.lsp.outline import Outline
from cadsl.model.errors import Location


def place_problem(problem: Problem, outline: Outline) -> Diagnostic:
    """A problem at its own place or, if it lies in another file, where that file is named."""
    document, place, message = outline.document, problem.location, problem.message
    if place and place.file != str(document.path):
        span, message = _find_mention(place, document), f"{place}: {message}"
    elif place and place.line:
        span = _find_underline(place, document, is_clause=problem.is_dead_clause)
    else:
        keywords = [statement[0] for statement in outline.statements]
        blamed = [keyword for keyword in keywords if keyword == problem.statement] or keywords
        span = get_span(blamed[0]) if blamed else document.find_line(0)
    return Diagnostic(
        document.to_range(*span),
        message,
        severity=DiagnosticSeverity.Warning if problem.is_dead_clause else DiagnosticSeverity.Error,
        tags=[DiagnosticTag.Unnecessary] if problem.is_dead_clause else None,
        source="cadsl",
    )


def _find_underline(place: Location, document: Document, is_clause: bool) -> tuple[int, int]:
    """The token at a place, or the clause. In prose, and with no column, the rest of the line."""
    line_start, line_end = document.find_line(place.line - 1)
    start = min(line_start + max(place.column - 1, 0), line_end)
    token = document.find_token(start)
    if token is None or not place.column:
        return start, line_end
    if is_clause:
        return find_extent(document.list_line(get_span(token)[0]))
    first, end = get_span(token)
    return (start, start + 1) if end <= start < line_end else (first, end)


def _find_mention(place: Location, document: Document) -> tuple[int, int]:
    strings = [token for token in document.tokens if token.type == "STRING" and unquote(token)]
    named = [token for token in strings if unquote(token).removeprefix("./") in place.file]
    return get_span(max(named, key=len)) if named else document.find_line(0)
