// Keeps one server running for the settings in force, or none if Foretype is switched off.

import { EventEmitter, type LogOutputChannel } from "vscode";
import { findCommand } from "./command";
import { Server } from "./server";
import { isEnabledAnywhere, launchSettings } from "./settings";
import { STARTING, type Status } from "./status";

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 60_000; // a server that lives this long has its failures forgiven
const QUIET_FAILURES = 2;
const CRASH_REMEDY = 'It keeps stopping; run "foretype doctor" in a terminal.';

export class Supervisor {
  server: Server | undefined;
  private readonly statuses = new EventEmitter<Status>();
  readonly onStatus = this.statuses.event;
  private launched: string | undefined;
  private queue = Promise.resolve();
  private failures = 0;
  private startedAt = 0;
  private retry: NodeJS.Timeout | undefined;

  constructor(
    private readonly extensionFolder: string,
    private readonly log: LogOutputChannel,
  ) {}

  /** Restart only if a setting changed that a running server cannot take. */
  followSettings(): void {
    const launch = JSON.stringify([isEnabledAnywhere(), launchSettings()]);
    if (launch === this.launched) {
      void this.server?.followSettings();
    } else {
      this.launched = launch;
      this.restart();
    }
  }

  restart(): void {
    this.failures = 0;
    this.statuses.fire(STARTING);
    this.replace();
  }

  stop(): Promise<void> {
    this.queue = this.queue.then(async () => {
      clearTimeout(this.retry);
      const server = this.server;
      this.server = undefined;
      await server?.stop();
    });
    return this.queue;
  }

  private replace(): void {
    this.queue = this.stop().then(() => {
      if (isEnabledAnywhere()) this.start();
    });
  }

  private start(): void {
    const launch = launchSettings();
    this.startedAt = Date.now();
    try {
      const command = findCommand(launch.serverPath, this.extensionFolder);
      this.server = new Server(command, launch, this.log, {
        onStatus: (status) => this.statuses.fire(status),
        onFailure: (cause, remedy) => this.fail(cause, remedy),
      });
    } catch (error) {
      this.fail(error instanceof Error ? error.message : String(error), "");
    }
  }

  /** An error stays as it is through the retries, until a server speaks. */
  private fail(cause: string, remedy?: string): void {
    if (Date.now() - this.startedAt > LONGEST_RETRY_MS) this.failures = 0;
    const delay = Math.min(FIRST_RETRY_MS * 2 ** this.failures++, LONGEST_RETRY_MS);
    this.log.error(`${cause} Trying again in ${delay / 1000} s.`);
    this.statuses.fire(
      remedy === undefined && this.failures <= QUIET_FAILURES
        ? { state: "loading", message: `${cause} Starting it again.` }
        : { state: "error", message: `${cause} ${remedy ?? CRASH_REMEDY}`.trim() },
    );
    this.retry = setTimeout(() => this.replace(), delay);
  }
}
