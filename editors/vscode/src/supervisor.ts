// Keeps one server running for the settings in force, or none if Foretype is switched off.

import type { LogOutputChannel, TextEditor } from "vscode";
import { findCommand } from "./command";
import { showError } from "./menus";
import type { NextEdit } from "./nextEdits";
import { Server } from "./server";
import { isEnabled, type Launch, launchSettings } from "./settings";
import type { Status } from "./status";

export class Supervisor {
  private server: Server | undefined;
  private launched: string | undefined;
  private queue = Promise.resolve();

  constructor(
    private readonly extensionFolder: string,
    private readonly log: LogOutputChannel,
    private readonly onStatus: (status: Status) => void,
    private readonly onGhostText: () => void,
  ) {}

  /** Restart only if a setting changed that a running server cannot take. */
  followSettings(): void {
    const launch = JSON.stringify([isEnabled(), launchSettings()]);
    if (launch !== this.launched) {
      this.launched = launch;
      this.restart();
    }
  }

  restart(): void {
    this.onStatus({ state: "loading", message: "Starting the server." });
    this.queue = this.stop().then(() => {
      if (isEnabled()) this.start(launchSettings());
    });
  }

  stop(): Promise<void> {
    this.queue = this.queue.then(async () => {
      const server = this.server;
      this.server = undefined;
      await server?.stop();
    });
    return this.queue;
  }

  cursorRested(editor: TextEditor): void {
    this.server?.cursorRested(editor).catch(() => undefined); // a dead server is reported elsewhere
  }

  async nextEdit(editor: TextEditor): Promise<NextEdit | undefined> {
    return this.server?.nextEdit(editor).catch(() => undefined);
  }

  dismissEdit(): void {
    this.server?.dismissEdit().catch(() => undefined);
  }

  private start(launch: Launch): void {
    try {
      this.server = new Server(
        findCommand(launch.serverPath, this.extensionFolder),
        launch,
        this.log,
        {
          onStatus: this.onStatus,
          onGhostText: this.onGhostText,
          onMessage: (message) => void showError(message),
          onFailure: (message) => this.fail(message),
        },
      );
    } catch (error) {
      this.fail(error instanceof Error ? error.message : String(error));
    }
  }

  private fail(message: string): void {
    this.log.error(message);
    this.onStatus({ state: "error", message });
    void showError(`Foretype: ${message}`);
  }
}
