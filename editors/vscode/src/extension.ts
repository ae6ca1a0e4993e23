// Connects VS Code's events and commands to the server and the status bar.

import { commands, env, type ExtensionContext, window, workspace } from "vscode";
import { askForMinutes, showMenu } from "./menus";
import { chooseModel } from "./models";
import { NextEdits } from "./nextEdits";
import { Notice } from "./notice";
import type { Server } from "./server";
import { isAutomatic, isEnabled, SECTION, setSwitch, toggleLanguage } from "./settings";
import { STARTING, type Status, StatusBar } from "./status";
import { Suggestions } from "./suggestions";
import { Supervisor } from "./supervisor";

// Longer than the repeat of a held arrow key, and shorter than the pause before typing.
const CURSOR_REST_MS = 150;

let supervisor: Supervisor | undefined;

export function activate(context: ExtensionContext): void {
  const log = window.createOutputChannel("Foretype", { log: true });
  const statusBar = new StatusBar();
  const notice = new Notice();
  const servers = (supervisor = new Supervisor(context.extensionPath, log));
  const nextEdits = new NextEdits(() => servers.server);
  const suggestions = new Suggestions(
    () => servers.server,
    () => nextEdits.clear(), // ghost text at the cursor wins
  );
  let restTimer: NodeJS.Timeout | undefined;
  let health = STARTING;
  let refusal: string | undefined; // of the last command
  let cursors = 1;

  function follow(status: Status): void {
    const before = health.state;
    health = status;
    statusBar.update(status);
    if (status === STARTING || (status.state === "error" && before !== "error"))
      refusal = undefined;
    tell();
    if (status.state === before || status.state === "loading") return;
    if (status.state === "ready" && before !== "off") log.info(`Ready: ${status.message}`);
    awaitRest();
    void suggestions.retry();
  }

  function tell(): void {
    notice.show(refusal ?? (health.state === "error" ? health.message : undefined));
  }

  function awaitRest(): void {
    clearTimeout(restTimer);
    restTimer = setTimeout(() => {
      if (window.activeTextEditor) void servers.server?.cursorRested(window.activeTextEditor);
    }, CURSOR_REST_MS);
  }

  function moved(): void {
    suggestions.cursorMoved();
    statusBar.explain(false);
    awaitRest();
  }

  function refuse(message: string | undefined): void {
    refusal = message;
    tell();
  }

  /** Run a command whose failure is a sentence for the user. */
  async function attempt(action: () => Promise<void>): Promise<void> {
    refuse(undefined);
    await action().catch((error: unknown) =>
      refuse(error instanceof Error ? error.message : String(error)),
    );
  }

  async function withServer(use: (server: Server) => Promise<void>): Promise<void> {
    const { server } = servers;
    if (server) await attempt(() => use(server));
    else statusBar.explain(true);
  }

  function byHand(ask: () => Promise<void>): () => Promise<void> {
    return () => {
      statusBar.explain(true);
      return ask();
    };
  }

  const actions = {
    suggest: byHand(() => suggestions.askByHand()),
    next: byHand(() => suggestions.cycle(1)),
    previous: byHand(() => suggestions.cycle(-1)),
    acceptLine: () => suggestions.acceptLine(),
    acceptNextEdit: () => nextEdits.accept(),
    dismissNextEdit: () => nextEdits.dismiss(),
    dismissGhostText: () => {
      suggestions.forget();
      statusBar.explain(false);
      nextEdits.askSoon(); // it may have stood in the way
    },
    chooseModel: () => withServer((server) => chooseModel(server, servers.onStatus)),
    snooze: () =>
      withServer(async (server) => {
        const minutes = await askForMinutes();
        if (minutes === undefined) return;
        suggestions.forget();
        nextEdits.clear();
        await server.snooze(minutes);
      }),
    wake: () => withServer((server) => server.snooze(0)),
    toggle: () => setSwitch("enable", !isEnabled()),
    toggleAutomatic: () => setSwitch("automatic", !isAutomatic(statusBar.current)),
    toggleLanguage: async () => {
      const document = window.activeTextEditor?.document;
      if (document) await attempt(() => toggleLanguage(document));
    },
    restart: () => servers.restart(),
    showMenu: () => showMenu(statusBar.current),
    showLog: () => log.show(true),
    // A remote window lists a machine's settings, such as the model, only on its Remote tab.
    openSettings: () =>
      commands.executeCommand(`workbench.action.open${env.remoteName ? "Remote" : ""}Settings`, {
        query: `@ext:${context.extension.id}`,
      }),
  };

  context.subscriptions.push(
    log,
    statusBar,
    notice,
    nextEdits,
    suggestions,
    ...Object.entries(actions).map(([name, action]) =>
      commands.registerCommand(`foretype.${name}`, action),
    ),
    servers.onStatus(follow),
    window.onDidChangeTextEditorSelection(({ textEditor, selections }) => {
      if (textEditor !== window.activeTextEditor) return;
      // What is showing was fitted before this cursor was added.
      if (selections.length > cursors)
        void commands.executeCommand("editor.action.inlineSuggest.hide");
      cursors = selections.length;
      nextEdits.draw();
      moved();
    }),
    window.onDidChangeActiveTextEditor(() => {
      void servers.server?.focus();
      nextEdits.clear();
      moved();
    }),
    workspace.onDidChangeTextDocument(({ document, contentChanges, reason }) => {
      if (!contentChanges.length || document !== window.activeTextEditor?.document) return;
      statusBar.explain(false);
      if (reason === undefined) nextEdits.askSoon();
      else nextEdits.clear(); // an undo or a redo
    }),
    workspace.onDidOpenTextDocument((document) => {
      if (document !== window.activeTextEditor?.document) return;
      void servers.server?.focus(); // it has a new language
      statusBar.render();
    }),
    workspace.onDidChangeConfiguration((event) => {
      statusBar.explain(false);
      if (!event.affectsConfiguration(SECTION)) return;
      refuse(undefined);
      nextEdits.clear();
      servers.followSettings();
    }),
  );
  servers.followSettings();
}

export async function deactivate(): Promise<void> {
  await supervisor?.stop();
}
