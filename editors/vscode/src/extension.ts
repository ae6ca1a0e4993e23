// Connects VS Code's events and commands to the server and the status bar.

import { commands, type ExtensionContext, window, workspace } from "vscode";
import { showMenu } from "./menus";
import { NextEdits } from "./nextEdits";
import { SECTION, toggleEnabled, toggleLanguage } from "./settings";
import { StatusBar } from "./status";
import { Supervisor } from "./supervisor";

// Longer than the repeat of a held arrow key, and shorter than the pause before typing.
const CURSOR_REST_MS = 150;

let supervisor: Supervisor | undefined;

export function activate(context: ExtensionContext): void {
  const log = window.createOutputChannel("Foretype", { log: true });
  const statusBar = new StatusBar();
  let restTimer: NodeJS.Timeout | undefined;
  let lastState = "";
  let cursors = 1;

  const servers: Supervisor = new Supervisor(
    context.extensionPath,
    log,
    (status) => {
      statusBar.update(status);
      if (status.state === "ready" && lastState !== "ready") {
        log.info(`Ready: ${status.message}`);
        awaitRest();
      }
      lastState = status.state;
    },
    () => nextEdits.clear(), // ghost text at the cursor wins
  );
  const nextEdits = new NextEdits(servers);
  supervisor = servers;

  function awaitRest(): void {
    clearTimeout(restTimer);
    restTimer = setTimeout(() => {
      if (window.activeTextEditor) servers.cursorRested(window.activeTextEditor);
    }, CURSOR_REST_MS);
  }

  const actions = {
    suggest: async () => {
      await commands.executeCommand("editor.action.inlineSuggest.trigger");
      statusBar.explainSilence();
    },
    acceptNextEdit: () => nextEdits.accept(),
    dismissNextEdit: () => nextEdits.dismiss(),
    dismissGhostText: async () => {
      await commands.executeCommand("editor.action.inlineSuggest.hide");
      nextEdits.askSoon(); // it may have stood in the way
    },
    toggle: toggleEnabled,
    toggleLanguage: async () => {
      if (window.activeTextEditor)
        await toggleLanguage(window.activeTextEditor.document.languageId);
    },
    restart: () => servers.restart(),
    showMenu: () => showMenu(statusBar.current),
    showLog: () => log.show(true),
    openSettings: () =>
      commands.executeCommand("workbench.action.openSettings", `@ext:${context.extension.id}`),
  };

  context.subscriptions.push(
    log,
    statusBar,
    nextEdits,
    ...Object.entries(actions).map(([name, action]) =>
      commands.registerCommand(`foretype.${name}`, action),
    ),
    window.onDidChangeTextEditorSelection(({ selections }) => {
      // What is showing was fitted before this cursor was added.
      if (selections.length > cursors)
        void commands.executeCommand("editor.action.inlineSuggest.hide");
      cursors = selections.length;
      nextEdits.draw();
      awaitRest();
    }),
    window.onDidChangeActiveTextEditor(() => {
      statusBar.render();
      nextEdits.clear();
      awaitRest();
    }),
    workspace.onDidChangeTextDocument(({ document, contentChanges, reason }) => {
      if (!contentChanges.length || document !== window.activeTextEditor?.document) return;
      if (reason === undefined) nextEdits.askSoon();
      else nextEdits.clear(); // an undo or a redo
    }),
    workspace.onDidOpenTextDocument(() => statusBar.render()), // also fires for a new language
    workspace.onDidChangeConfiguration((event) => {
      if (!event.affectsConfiguration(SECTION)) return;
      nextEdits.clear();
      servers.followSettings();
    }),
  );
  servers.followSettings();
}

export async function deactivate(): Promise<void> {
  await supervisor?.stop();
}
