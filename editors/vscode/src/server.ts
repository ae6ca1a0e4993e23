// One run of the server: its process and the language client that talks to it.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { homedir } from "node:os";
import { createInterface } from "node:readline";
import { languages, type LogOutputChannel, type TextDocument, type TextEditor } from "vscode";
import {
  CloseAction,
  ErrorAction,
  type InitializeParams,
  LanguageClient,
  type LanguageClientOptions,
  type Range,
  ShowMessageNotification,
} from "vscode-languageclient/node";
import type { Command } from "./command";
import { fittingEveryCursor } from "./cursors";
import type { NextEdit } from "./nextEdits";
import { type Launch, liveSettings, SECTION } from "./settings";
import type { Status } from "./status";

const DOCUMENTS = ["file", "untitled", "vscode-notebook-cell"].map((scheme) => ({ scheme }));
const EXIT_GRACE_MS = 2000;

export interface Listener {
  onStatus(status: Status): void;
  onGhostText(): void;
  /** An error that the running server wants shown. */
  onMessage(message: string): void;
  /** The process could not start, or ended unasked. */
  onFailure(message: string): void;
}

class Client extends LanguageClient {
  /** VS Code shows an item whose range covers closers, if its text has them too. */
  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { replaceClosers: true, nextEdits: true };
  }

  /** Without popups: they would only repeat `onFailure`, with no remedy. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export class Server {
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly client: LanguageClient;
  private readonly ended: Promise<void>;
  private stopping = false;
  private hasSpoken = false;

  constructor(
    command: Command,
    private readonly launch: Launch,
    log: LogOutputChannel,
    listener: Listener,
  ) {
    const args = [...command.args, "serve"];
    log.info(`Running ${[command.program, ...args].join(" ")}`);
    // Not in the workspace, where a repository could supply a folder with a model's name.
    this.child = spawn(command.program, args, { cwd: homedir(), windowsHide: true });
    createInterface(this.child.stderr).on("line", (line) => log.warn(line));
    this.ended = new Promise<string>((resolve) => {
      this.child.on("error", (error) => resolve(error.message));
      this.child.on("exit", (code, signal) => resolve(signal ?? `exit status ${code}`));
    }).then((cause) => {
      if (this.stopping) return;
      listener.onFailure(
        this.hasSpoken
          ? `The server stopped (${cause}). Restart it, and run "foretype doctor" if it stops again.`
          : `The server ${command.program} did not start (${cause}). ${command.remedy}`,
      );
    });

    const streams = { reader: this.child.stdout, writer: this.child.stdin };
    this.client = new Client(
      SECTION,
      "Foretype",
      () => Promise.resolve(streams),
      this.options(log, listener),
    );
    this.client.onNotification("foretype/status", (status: Status) => {
      this.hasSpoken = true;
      if (!this.stopping) listener.onStatus(status);
    });
    this.client.onNotification(ShowMessageNotification.type, ({ message }) =>
      listener.onMessage(message),
    );
    this.client.start().catch(() => this.killSoon());
  }

  /** Let the server prepare the place of the cursor. */
  async cursorRested({ document, selection }: TextEditor): Promise<void> {
    if (this.client.isRunning() && selection.isEmpty && this.serves(document)) {
      const converter = this.client.code2ProtocolConverter;
      const place = converter.asTextDocumentPositionParams(document, selection.active);
      await this.client.sendNotification("foretype/cursor", place);
    }
  }

  async nextEdit({ document, selection }: TextEditor): Promise<NextEdit | undefined> {
    if (!this.client.isRunning() || !this.serves(document)) return undefined;
    const { version } = document;
    const converter = this.client.code2ProtocolConverter;
    const { edits } = await this.client.sendRequest<{
      edits: { range: Range; text: string; isImport: boolean }[];
    }>("textDocument/copilotInlineEdit", {
      textDocument: converter.asVersionedTextDocumentIdentifier(document),
      position: converter.asPosition(selection.active),
    });
    const [edit] = edits;
    return (
      edit && { ...edit, range: this.client.protocol2CodeConverter.asRange(edit.range), version }
    );
  }

  async dismissEdit(): Promise<void> {
    await this.client.sendRequest("workspace/executeCommand", { command: "foretype.dismissEdit" });
  }

  /** Returns once the process is gone, so that two models are never in memory. */
  async stop(): Promise<void> {
    this.stopping = true;
    await this.client.dispose().catch(() => this.child.kill());
    this.killSoon();
    await this.ended;
  }

  private killSoon(): void {
    setTimeout(() => this.child.kill("SIGKILL"), EXIT_GRACE_MS);
  }

  private serves(document: TextDocument): boolean {
    const isOff = this.launch.disabledLanguages.includes(document.languageId);
    return !isOff && languages.match(DOCUMENTS, document) > 0;
  }

  private options(log: LogOutputChannel, listener: Listener): LanguageClientOptions {
    return {
      documentSelector: DOCUMENTS,
      initializationOptions: this.launch.options,
      outputChannel: log,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue }),
        closed: () => ({ action: CloseAction.DoNotRestart }),
      },
      // The server never sees a document of a language that is off, so it cannot become context.
      notebookDocumentOptions: {
        filterCells: (_, cells) => cells.filter((cell) => this.serves(cell.document)),
      },
      middleware: {
        didOpen: async (document, next) => (this.serves(document) ? next(document) : undefined),
        didChange: async (event, next) => (this.serves(event.document) ? next(event) : undefined),
        provideInlineCompletionItems: async (document, position, context, token, next) => {
          if (!this.serves(document)) return [];
          const offers = fittingEveryCursor(
            document,
            await next(document, position, context, token),
          );
          if ((Array.isArray(offers) ? offers : offers?.items)?.length) listener.onGhostText();
          return offers;
        },
        handleWorkDoneProgress: () => undefined, // the status-bar item shows it
        workspace: { configuration: ({ items }) => items.map(() => liveSettings()) },
      },
    };
  }
}
