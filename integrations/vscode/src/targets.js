const os = require("node:os");

/** Asks what to export. Resolves to a list of `{name, cwd, args}`, which is empty when the user backs out. */
async function chooseTargets(vscode) {
  const folders = (vscode.workspace.workspaceFolders ?? []).filter((folder) => folder.uri.scheme === "file");
  const choice = await vscode.window.showQuickPick(
    [
      ...buildWorkspaceChoices(folders),
      { label: "Everything", detail: "Every project on this machine, into a folder that you choose" },
    ],
    { title: "Export Chat History", placeHolder: "Which history?" },
  );
  if (!choice) return [];
  return choice.folders?.map(({ name, uri }) => ({ name, cwd: uri.fsPath, args: [] })) ?? chooseArchive(vscode);
}

function buildWorkspaceChoices(folders) {
  if (!folders.length) return [];
  if (folders.length === 1) {
    return [{ label: "This workspace", description: folders[0].name, detail: "Into the project's .history", folders }];
  }
  return [
    { label: "This workspace", detail: `Each of its ${folders.length} folders, into its project's .history`, folders },
    ...folders.map((folder) => ({ label: `Only ${folder.name}`, description: folder.uri.fsPath, folders: [folder] })),
  ];
}

async function chooseArchive(vscode) {
  const chosen = await vscode.window.showOpenDialog({
    title: "Folder for the history of every project",
    openLabel: "Export Here",
    defaultUri: vscode.Uri.file(os.homedir()),
    canSelectFiles: false,
    canSelectFolders: true,
  });
  if (!chosen) return [];
  return [{ name: "this machine", cwd: os.homedir(), args: ["--all", `--out=${chosen[0].fsPath}`] }];
}

module.exports = { chooseTargets };
