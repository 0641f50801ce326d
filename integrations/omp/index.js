import { SYNOPSIS } from "./src/arguments.js";
import { exportBranch } from "./src/export.js";

export default function register(api) {
  api.registerCommand("export-md", {
    description: `Export this branch as Markdown: ${SYNOPSIS}`,
    handler: async (text, ctx) => {
      const { level, message } = await exportBranch(text, ctx).catch((error) => ({
        level: "error",
        message: error.message,
      }));
      // In print mode, notifications go nowhere.
      if (ctx.hasUI) ctx.ui.notify(message, level);
      else console.error(message);
    },
  });
}
