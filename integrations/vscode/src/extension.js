const vscode = require("vscode");
const { exportHistory } = require("./command");

exports.activate = (context) => {
  const log = vscode.window.createOutputChannel("AI History");
  const command = vscode.commands.registerCommand("aiHistory.export", () => exportHistory(vscode, log));
  context.subscriptions.push(log, command);
};
