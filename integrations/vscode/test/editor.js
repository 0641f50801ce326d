const path = require("node:path");
const { exportHistory } = require("../src/command");

/** Runs the palette command in a stand-in for the editor that answers as told, and returns what the user saw. */
async function runCommand({ folders = [], setting = "", remoteName, ...answers }) {
  const { pick = "This workspace", destination, press, cancelAt } = answers;
  const seen = { choices: [], progress: [], notifications: [], commands: [], log: [], logShown: false };
  const file = (fsPath) => ({ scheme: "file", fsPath });
  const listeners = new Set();
  const cancellation = {
    isCancellationRequested: false,
    onCancellationRequested(listener) {
      listeners.add(listener);
      return { dispose: () => listeners.delete(listener) };
    },
  };
  const report = ({ message }) => {
    seen.progress.push(message);
    if (!cancelAt?.test(message)) return;
    cancellation.isCancellationRequested = true;
    listeners.forEach((listener) => listener());
  };
  const notifier = (level) => async (text, ...buttons) => {
    seen.notifications.push({ level, text, buttons });
    return buttons.find((button) => button === press);
  };
  const vscode = {
    ProgressLocation: { Notification: 15 },
    Uri: { file },
    env: { remoteName },
    commands: { executeCommand: async (...call) => seen.commands.push(call) },
    workspace: {
      workspaceFolders: folders.map((folder) => ({ name: path.basename(folder), uri: file(folder) })),
      getConfiguration: () => ({ get: () => setting }),
    },
    window: {
      async showQuickPick(items) {
        seen.choices = items.map((item) => item.label);
        return items.find((item) => item.label === pick);
      },
      showOpenDialog: async () => destination && [file(destination)],
      withProgress: (_, task) => task({ report }, cancellation),
      showInformationMessage: notifier("info"),
      showWarningMessage: notifier("warning"),
      showErrorMessage: notifier("error"),
    },
  };
  await exportHistory(vscode, { appendLine: (line) => seen.log.push(line), show: () => (seen.logShown = true) });
  return seen;
}

module.exports = { runCommand };
