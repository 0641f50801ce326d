const { locateProgram } = require("./locate");
const { runExport } = require("./run");
const { chooseTargets } = require("./targets");
const { describeOutcome, escapeText } = require("./wording");

const OPEN_INDEX = "Open Index";
const SHOW_DETAILS = "Show Details";
const OPEN_SETTING = "Open Setting";
const NOTIFIERS = { info: "showInformationMessage", warning: "showWarningMessage", error: "showErrorMessage" };

async function exportHistory(vscode, log) {
  const setting = vscode.workspace.getConfiguration("aiHistory").get("path")?.trim();
  const program = locateProgram(setting);
  if (!program) return explainMissing(vscode, setting);
  const targets = await chooseTargets(vscode);
  if (!targets.length) return;
  const outcomes = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Notification, title: "Exporting chat history", cancellable: true },
    (progress, cancellation) => exportEach(program, targets, progress, cancellation),
  );
  await Promise.all(outcomes.map((outcome) => showOutcome(vscode, log, outcome)));
}

async function explainMissing(vscode, setting) {
  const text = setting
    ? `The setting aiHistory.path is ${setting}, which is not the full path of a program. Correct it, or empty it.`
    : "The ai-history command was not found on PATH or in ~/.local/bin. " +
      'Install it with "uv tool install ." in a clone of its repository, or set aiHistory.path.';
  if (await vscode.window.showErrorMessage(escapeText(text), OPEN_SETTING)) {
    // A remote window lists machine settings only on its Remote tab.
    const command = vscode.env.remoteName ? "workbench.action.openRemoteSettings" : "workbench.action.openSettings";
    await vscode.commands.executeCommand(command, { query: "aiHistory.path" });
  }
}

async function exportEach(program, targets, progress, cancellation) {
  const outcomes = [];
  for (const [position, target] of targets.entries()) {
    if (cancellation.isCancellationRequested) break;
    const show = (message) => progress.report({ message: escapeText(message) });
    show(targets.length > 1 ? `${target.name} (${position + 1} of ${targets.length})` : target.name);
    const outcome = await runExport(program, target, cancellation, show);
    // Two folders of one repository share an archive.
    const isRepeat = outcome.report && outcomes.some(({ report }) => report?.out === outcome.report.out);
    if (!isRepeat) outcomes.push({ name: target.name, ...outcome });
  }
  return outcomes;
}

async function showOutcome(vscode, log, outcome) {
  const { level, text } = describeOutcome(outcome);
  const { index, warnings = [] } = outcome.report ?? {};
  for (const line of [text, ...warnings.map((warning) => `  ${warning}`)]) log.appendLine(line);
  const buttons = [index && OPEN_INDEX, (warnings.length || outcome.error) && SHOW_DETAILS].filter(Boolean);
  const pressed = await vscode.window[NOTIFIERS[level]](escapeText(text), ...buttons);
  if (pressed === SHOW_DETAILS) log.show();
  if (pressed === OPEN_INDEX) await openIndex(vscode, vscode.Uri.file(index));
}

async function openIndex(vscode, uri) {
  try {
    await vscode.commands.executeCommand("markdown.showPreview", uri);
  } catch {
    await vscode.commands.executeCommand("vscode.open", uri); // the built-in preview can be disabled
  }
}

module.exports = { exportHistory };
