// Starts `cadsl lsp` for .ca files.
const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("cadsl").get("command"), args: ["lsp"] };
  client = new LanguageClient("cadsl", server, { documentSelector: [{ language: "cadsl" }] });
  return client.start();
};

exports.deactivate = () => client?.stop();
