// The status-bar item.

import { commands, StatusBarAlignment, type TextDocument, ThemeColor, window } from "vscode";
import { isServed, whyWithheld } from "./documents";
import { editorSuggests, isEnabledAnywhere } from "./settings";

const ICONS = {
  loading: "loading~spin",
  waiting: "sync~spin",
  ready: "check",
  error: "error",
  off: "circle-slash",
};
const LONGEST_EXPLANATION = 70;

/** The server's `foretype/status`, or what the client knows in its place. */
export interface Status {
  state: keyof typeof ICONS;
  message: string;
  fraction?: number;
  reason?: string;
  waiting?: boolean;
  snoozed?: boolean;
  automatic?: boolean;
}

export const STARTING: Status = { state: "loading", message: "Starting the server." };

/** What the status bar shows, from the document in front, the settings and the server's health. */
function derive(document: TextDocument | undefined, server: Status): Status {
  const off = (message: string): Status => ({
    ...server,
    state: "off",
    message,
    fraction: undefined,
  });
  if (!isEnabledAnywhere()) return off("Switched off.");
  const withheld = document && whyWithheld(document);
  if (withheld && server.state !== "error") return off(withheld);
  if (server.waiting) return { state: "waiting", message: "Waiting for the model." };
  if (server.state === "ready" && !server.reason && !editorSuggests(document))
    return off("The setting editor.inlineSuggest.enabled is off, so VS Code asks only by hand.");
  return server;
}

export class StatusBar {
  private readonly item = window.createStatusBarItem("status", StatusBarAlignment.Right);
  private readonly contextKeys = new Map<string, boolean>();
  private server = STARTING;
  private isExplaining = false;

  constructor() {
    this.item.name = "Foretype";
    this.item.command = "foretype.showMenu";
    this.render();
    this.item.show();
  }

  get current(): Status {
    return derive(window.activeTextEditor?.document, this.server);
  }

  update(status: Status): void {
    this.server = status;
    this.render();
  }

  /** From a request by hand until the next move, the item itself says why nothing is shown. */
  explain(isExplaining: boolean): void {
    this.isExplaining = isExplaining;
    this.render();
  }

  render(): void {
    const { state, message, fraction, reason } = this.current;
    const percent = fraction === undefined ? "" : ` ${Math.round(fraction * 100)}%`;
    const why = this.isExplaining && (state === "ready" ? reason : message);
    this.item.text = `$(${ICONS[state]}) Foretype${percent}${why ? `: ${shortened(why)}` : ""}`;
    this.item.tooltip = message;
    this.item.accessibilityInformation = { label: `Foretype, ${state}: ${message}` };
    this.item.backgroundColor =
      state === "error" ? new ThemeColor("statusBarItem.errorBackground") : undefined;

    const document = window.activeTextEditor?.document;
    this.setContext("foretype.isEnabled", isEnabledAnywhere());
    this.setContext("foretype.isOn", !!document && isServed(document));
    this.setContext("foretype.isWaiting", state === "waiting");
  }

  dispose(): void {
    this.item.dispose();
  }

  /** For the keys' conditions. */
  private setContext(key: string, value: boolean): void {
    if (this.contextKeys.get(key) !== value) void commands.executeCommand("setContext", key, value);
    this.contextKeys.set(key, value);
  }
}

function shortened(text: string): string {
  return text.length > LONGEST_EXPLANATION ? `${text.slice(0, LONGEST_EXPLANATION)}…` : text;
}
