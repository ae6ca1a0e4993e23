// Choose Model: the server's list, and the progress of a download that the user can cancel.

import { type Event, ProgressLocation, window } from "vscode";
import { withoutLinks } from "./notice";
import type { Server } from "./server";
import { clearModel } from "./settings";
import type { Status } from "./status";

export async function chooseModel(server: Server, onStatus: Event<Status>): Promise<void> {
  const items = server.models().then((models) =>
    models.map(({ name, detail, isCurrent }) => ({
      label: name,
      description: isCurrent ? "in use" : undefined,
      detail,
    })),
  );
  const name = (await window.showQuickPick(items, { title: "Choose Foretype's Model" }))?.label;
  if (!name) return;
  const title = withoutLinks(`Loading ${name}`);
  const options = { location: ProgressLocation.Notification, title, cancellable: true };
  await window.withProgress(options, async (progress, token) => {
    let reached = 0;
    const following = onStatus(({ state, message, fraction = 0 }) => {
      if (state !== "loading") return;
      const increment = Math.max(0, fraction - reached);
      reached += increment;
      progress.report({ message: withoutLinks(message), increment: increment * 100 || undefined });
    });
    try {
      // The choice is in the settings file now, and the editor's own would hide it.
      if ((await server.useModel(name, token)).isOverridden) await clearModel();
    } catch (error) {
      if (!token.isCancellationRequested) throw error;
    } finally {
      following.dispose();
    }
  });
}
