// The choices that the user is offered: behind the status-bar item, and under an error.

import { commands, window } from "vscode";
import { isAutomatic, isEnabled, isEnabledAnywhere, isLanguageOff } from "./settings";
import type { Status } from "./status";

const SNOOZES = [5, 15, 30, 60, 120];

export const REMEDIES = [
  choice("Choose Model", "chooseModel"),
  choice("Restart Server", "restart"),
  choice("Open Settings", "openSettings"),
  choice("Show Log", "showLog"),
];

function choice(label: string, name: string) {
  return { label, command: `foretype.${name}` };
}

export async function showMenu(status: Status): Promise<void> {
  const choices = [choice(isEnabled() ? "Switch Off" : "Switch On", "toggle")];
  const document = window.activeTextEditor?.document;
  if (isEnabledAnywhere()) {
    if (document) {
      const verb = isLanguageOff(document) ? "Switch On" : "Switch Off";
      choices.unshift(choice(`${verb} for ${document.languageId}`, "toggleLanguage"));
    }
    choices.unshift(
      status.snoozed ? choice("Wake", "wake") : choice("Snooze", "snooze"),
      choice(isAutomatic(status) ? "Suggest Only by Hand" : "Suggest as I Type", "toggleAutomatic"),
    );
  }
  // A click leaves the focus on the status bar, where the next keys would be lost.
  if (document) await commands.executeCommand("workbench.action.focusActiveEditorGroup");
  const options = { title: "Foretype", placeHolder: status.message };
  const chosen = await window.showQuickPick([...choices, ...REMEDIES], options);
  if (chosen) await commands.executeCommand(chosen.command);
}

export async function askForMinutes(): Promise<number | undefined> {
  const items = SNOOZES.map((minutes) => ({ label: `${minutes} minutes`, minutes }));
  return (await window.showQuickPick(items, { title: "Snooze Foretype" }))?.minutes;
}
