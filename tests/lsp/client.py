"""An editor for the tests: pygls's client, speaking to `cadsl lsp` over its standard streams."""

import asyncio
import re
import sys
from collections import defaultdict

from lsprotocol import types
from pygls.lsp.client import LanguageClient

CURSOR = "‸"
_HANG = 120


def split_cursor(marked):
    """The text without its cursor, and the cursor's position in UTF-16 units."""
    lines = re.split(r"\r\n|\r|\n", marked[: marked.index(CURSOR)])
    units = len(lines[-1].encode("utf-16-le")) // 2
    return marked.replace(CURSOR, ""), types.Position(len(lines) - 1, units)


def cut(text, span):
    """The text that a range within one line covers."""
    line = re.split(r"\r\n|\r|\n", text)[span.start.line].encode("utf-16-le")
    assert span.start.line == span.end.line
    return line[2 * span.start.character : 2 * span.end.character].decode("utf-16-le")


class Editor:
    def __init__(self, folder):
        self.folder = folder
        self.versions = {}
        self._loop = asyncio.new_event_loop()
        self._published = defaultdict(asyncio.Queue)
        self.client = LanguageClient("tests", "1")

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def receive(params):
            self._published[params.uri].put_nowait(params)

        self.wait(self.client.start_io(sys.executable, "-m", "cadsl", "lsp", "--stdio"))
        hello = types.InitializeParams(types.ClientCapabilities())
        self.capabilities = self.wait(self.client.initialize_async(hello)).capabilities
        self.client.initialized(types.InitializedParams())

    def wait(self, awaitable):
        return self._loop.run_until_complete(asyncio.wait_for(awaitable, _HANG))

    def quit(self):
        """The server's exit status."""
        self.wait(self.client.shutdown_async(None))
        self.client.exit(None)
        status = self.wait(self.client._server.wait())
        self.wait(self.client.stop())
        self._loop.close()
        return status

    def write(self, text, name="spec.ca"):
        uri = (self.folder / name).as_uri()
        version = self.versions[uri] = self.versions.get(uri, 0) + 1
        if version == 1:
            item = types.TextDocumentItem(uri, "cadsl", version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        else:
            self.client.text_document_did_change(
                types.DidChangeTextDocumentParams(
                    types.VersionedTextDocumentIdentifier(version=version, uri=uri),
                    [types.TextDocumentContentChangeWholeDocument(text)],
                )
            )
        return types.TextDocumentIdentifier(uri)

    def await_diagnostics(self, file):
        while True:
            published = self.wait(self._published[file.uri].get())
            if published.version in (None, self.versions[file.uri]):
                return list(published.diagnostics)

    def check(self, text, name=None):
        """The diagnostics of a text, in a new file unless one is named."""
        return self.await_diagnostics(self.write(text, name or f"{len(self.versions)}.ca"))

    def _ask(self, method, params, marked, name):
        text, position = split_cursor(marked)
        file = self.write(text, name or f"{len(self.versions)}.ca")
        return self.wait(method(params(text_document=file, position=position)))

    def complete(self, marked):
        method = self.client.text_document_completion_async
        return [item.label for item in self._ask(method, types.CompletionParams, marked, "c.ca")]

    def hover(self, marked, name=None):
        found = self._ask(self.client.text_document_hover_async, types.HoverParams, marked, name)
        return found and found.contents.value

    def find_definition(self, marked):
        method = self.client.text_document_definition_async
        found = self._ask(method, types.DefinitionParams, marked, "d.ca")
        return found and found.range
