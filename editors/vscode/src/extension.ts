// Connects VS Code's events and commands to the server and the status bar.

import { commands, type ExtensionContext, window, workspace } from "vscode";
import { showMenu } from "./menus";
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

  const servers = new Supervisor(context.extensionPath, log, (status) => {
    statusBar.update(status);
    if (status.state === "ready" && lastState !== "ready") {
      log.info(`Ready: ${status.message}`);
      awaitRest();
    }
    lastState = status.state;
  });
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
    ...Object.entries(actions).map(([name, action]) =>
      commands.registerCommand(`foretype.${name}`, action),
    ),
    window.onDidChangeTextEditorSelection(({ selections }) => {
      // What is showing was fitted before this cursor was added.
      if (selections.length > cursors)
        void commands.executeCommand("editor.action.inlineSuggest.hide");
      cursors = selections.length;
      awaitRest();
    }),
    window.onDidChangeActiveTextEditor(() => {
      statusBar.render();
      awaitRest();
    }),
    workspace.onDidOpenTextDocument(() => statusBar.render()), // also fires for a new language
    workspace.onDidChangeConfiguration((event) => {
      if (event.affectsConfiguration(SECTION)) servers.followSettings();
    }),
  );
  servers.followSettings();
}

export async function deactivate(): Promise<void> {
  await supervisor?.stop();
}
