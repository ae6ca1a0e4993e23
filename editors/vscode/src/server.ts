// One run of the server: its process and the language client that talks to it.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { homedir } from "node:os";
import { createInterface } from "node:readline";
import {
  type CancellationToken,
  type InlineCompletionContext,
  InlineCompletionItem,
  type LogOutputChannel,
  type Position,
  type TextDocument,
  type TextEditor,
  window,
} from "vscode";
import {
  CloseAction,
  type DynamicFeature,
  ErrorAction,
  type InitializeParams,
  InlineCompletionRequest,
  LanguageClient,
  type LanguageClientOptions,
  type Range,
  type StaticFeature,
} from "vscode-languageclient/node";
import type { Command } from "./command";
import { DOCUMENTS, Documents, isServed, servedCells } from "./documents";
import type { NextEdit } from "./nextEdits";
import { editorSuggests, type Launch, liveSettings, SECTION } from "./settings";
import type { Status } from "./status";

const EXIT_GRACE_MS = 2000;
// Silence is counted in ticks and not by the clock, which runs on while the machine sleeps.
const TICK_MS = 2000;
const TICKS = { slow: 2, frozen: 5, neverStarted: 60 };

export interface Listener {
  onStatus(status: Status): void;
  /** The process could not start, ended unasked or froze. Only the first has a remedy. */
  onFailure(cause: string, remedy?: string): void;
}

export interface Question {
  document: TextDocument;
  position: Position;
  context: InlineCompletionContext;
}

export interface Model {
  name: string;
  detail: string;
  isCurrent: boolean;
}

class Client extends LanguageClient {
  /** Once the process is on its way out, what fails to reach it is no news. */
  isEnding = false;

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    const { capabilities } = params;
    capabilities.textDocument = { ...capabilities.textDocument, inlineCompletion: {} };
    capabilities.experimental = { replaceClosers: true, nextEdits: true, fileStatus: true };
  }

  /** `Suggestions` is the provider of ghost text, and outlives each server. */
  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    const method = "registrationType" in feature && feature.registrationType.method;
    if (method !== InlineCompletionRequest.method) super.registerFeature(feature);
  }

  /** Without popups or stacks: they would only repeat `onFailure`, with no remedy. */
  override error(message: string, data?: unknown): void {
    if (this.isRunning() && !this.isEnding)
      super.error(message, data instanceof Error ? data.message : data, false);
  }
}

export class Server {
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly client: Client;
  private readonly documents = new Documents();
  private readonly ended: Promise<void>;
  private readonly heartbeat = setInterval(() => this.tick(), TICK_MS);
  private status: Status | undefined;
  private silentTicks = 0;

  constructor(
    private readonly command: Command,
    launch: Launch,
    log: LogOutputChannel,
    private readonly listener: Listener,
  ) {
    const args = [...command.args, "serve"];
    log.info(`Running ${[command.program, ...args].join(" ")}`);
    // Not in the workspace, where a repository could supply a folder with a model's name.
    this.child = spawn(command.program, args, { cwd: homedir(), windowsHide: true });
    createInterface(this.child.stderr).on("line", (line) => log.warn(line));
    this.ended = new Promise<string>((resolve) => {
      this.child.on("error", (error) => resolve(error.message));
      this.child.on("exit", (code, signal) => resolve(signal ?? `exit status ${code}`));
    }).then((cause) => this.fail(cause));

    const streams = { reader: this.child.stdout, writer: this.child.stdin };
    const options = this.options(launch, log);
    this.client = new Client(SECTION, "Foretype", () => Promise.resolve(streams), options);
    this.client.onNotification("foretype/status", (status: Status) => {
      this.status = status;
      this.silentTicks = 0;
      if (!this.client.isEnding) listener.onStatus(status);
    });
    this.client.start().then(
      () => this.focus(),
      () => this.killSoon(),
    );
  }

  /** Say which document the status should describe. The reply is a sign of life. */
  async focus(): Promise<void> {
    const document = window.activeTextEditor?.document;
    const converter = this.client.code2ProtocolConverter;
    const uri = document && isServed(document) ? converter.asUri(document.uri) : null;
    if ((await this.ask("foretype/focus", { uri })) === undefined) return;
    const wasSlow = this.silentTicks > TICKS.slow;
    this.silentTicks = 0;
    if (wasSlow && this.status && !this.client.isEnding) this.listener.onStatus(this.status);
  }

  async followSettings(): Promise<void> {
    if (!this.client.isRunning()) return;
    await this.documents.followSettings(this.client).catch(() => undefined);
    await this.focus();
  }

  /** Let the server prepare the place of the cursor. */
  async cursorRested({ document, selection }: TextEditor): Promise<void> {
    if (this.client.isRunning() && selection.isEmpty && isServed(document)) {
      const converter = this.client.code2ProtocolConverter;
      const place = converter.asTextDocumentPositionParams(document, selection.active);
      await this.client.sendNotification("foretype/cursor", place).catch(() => undefined);
    }
  }

  /** A suggestion that differs from the earlier ones at this place. */
  async suggest(
    { document, position, context }: Question,
    earlier: InlineCompletionItem[],
    token: CancellationToken,
  ): Promise<InlineCompletionItem | undefined> {
    if (!isServed(document)) return undefined;
    const place = this.client.code2ProtocolConverter.asInlineCompletionParams(
      document,
      position,
      context,
    );
    const shown = earlier.map(({ insertText }) => insertText);
    const [method, params] = shown.length
      ? ["foretype/alternative", { ...place, shown }]
      : [InlineCompletionRequest.method, place];
    const [item] =
      (await this.ask<{ insertText: string; range: Range }[]>(method, params, token)) ?? [];
    const converter = this.client.protocol2CodeConverter;
    return item && new InlineCompletionItem(item.insertText, converter.asRange(item.range));
  }

  async nextEdit({ document, selection }: TextEditor): Promise<NextEdit | undefined> {
    if (!isServed(document) || !editorSuggests(document)) return undefined;
    const { version } = document;
    const converter = this.client.code2ProtocolConverter;
    const answer = await this.ask<{
      edits: { range: Range; text: string; isImport: boolean }[];
    }>("textDocument/copilotInlineEdit", {
      textDocument: converter.asVersionedTextDocumentIdentifier(document),
      position: converter.asPosition(selection.active),
    });
    const edit = answer?.edits[0];
    return (
      edit && { ...edit, range: this.client.protocol2CodeConverter.asRange(edit.range), version }
    );
  }

  async dismissEdit(): Promise<void> {
    await this.ask("workspace/executeCommand", { command: "foretype.dismissEdit" });
  }

  async snooze(minutes: number): Promise<void> {
    const params = { command: "foretype.snooze", arguments: [minutes] };
    await this.client.sendRequest("workspace/executeCommand", params);
  }

  async models(): Promise<Model[]> {
    return (await this.client.sendRequest<{ models: Model[] }>("foretype/models")).models;
  }

  useModel(name: string, token: CancellationToken): Promise<{ isOverridden: boolean }> {
    return this.client.sendRequest("foretype/useModel", { name }, token);
  }

  /** Returns once the process is gone, so that two models are never in memory. */
  async stop(): Promise<void> {
    this.end();
    await this.client.dispose().catch(() => this.child.kill());
    this.killSoon();
    await this.ended;
  }

  /** For requests that fail in silence: a server that is gone is reported elsewhere. */
  private async ask<T>(method: string, params: object, token?: CancellationToken) {
    if (!this.client.isRunning()) return undefined;
    const sent = token
      ? this.client.sendRequest<T>(method, params, token)
      : this.client.sendRequest<T>(method, params); // it would send `undefined` as a second param
    return sent.catch(() => undefined);
  }

  private tick(): void {
    this.silentTicks++;
    if (this.silentTicks > (this.status ? TICKS.frozen : TICKS.neverStarted)) {
      this.fail("it did not answer");
      this.child.kill("SIGKILL");
      return;
    }
    if (this.status && this.silentTicks > TICKS.slow)
      this.listener.onStatus({ state: "loading", message: "The server is not answering." });
    void this.focus();
  }

  private fail(cause: string): void {
    if (this.client.isEnding) return;
    this.end();
    const { program, remedy } = this.command;
    if (this.status) this.listener.onFailure(`The server stopped (${cause}).`);
    else this.listener.onFailure(`The server ${program} did not start (${cause}).`, remedy);
  }

  private end(): void {
    this.client.isEnding = true;
    clearInterval(this.heartbeat);
  }

  private killSoon(): void {
    setTimeout(() => this.child.kill("SIGKILL"), EXIT_GRACE_MS);
  }

  private options(launch: Launch, log: LogOutputChannel): LanguageClientOptions {
    return {
      documentSelector: DOCUMENTS,
      initializationOptions: launch.options,
      outputChannel: log,
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue }),
        closed: () => ({ action: CloseAction.DoNotRestart, message: "The connection closed." }),
      },
      notebookDocumentOptions: { filterCells: (_, cells) => servedCells(cells) },
      middleware: {
        ...this.documents.middleware,
        handleWorkDoneProgress: () => undefined, // the status-bar item shows it
        workspace: { configuration: ({ items }) => items.map(() => liveSettings()) },
      },
    };
  }
}
