// The one notification of an error. It is a progress, since an extension can take no other kind back.

import { ProgressLocation, window } from "vscode";
import { REMEDIES } from "./menus";

const LINKS = REMEDIES.map(({ label, command }) => `[${label}](command:${command})`).join(" · ");

/** A message may quote a workspace's setting, and VS Code would make [text](command:...) a link. */
export function withoutLinks(message: string): string {
  return message.replaceAll("](", "] (");
}

export class Notice {
  private message: string | undefined;
  private close: (() => void) | undefined;

  /** Show this in place of the last. One that the user has closed stays closed while it holds. */
  show(message: string | undefined): void {
    if (message === this.message) return;
    this.message = message;
    this.close?.();
    if (message === undefined) return;
    const closed = new Promise<void>((resolve) => (this.close = resolve));
    const title = `Foretype: ${withoutLinks(message)} ${LINKS}`;
    const options = { location: ProgressLocation.Notification, title, cancellable: true };
    void window.withProgress(options, (progress) => {
      progress.report({ increment: 100 }); // nothing is at work, so the bar stands still
      return closed;
    });
  }

  dispose(): void {
    this.show(undefined);
  }
}
