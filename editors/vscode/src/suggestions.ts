// Ghost text: what the server has offered at the cursor, and which of it VS Code shows.

import { setTimeout as sleep } from "node:timers/promises";
import {
  type CancellationToken,
  CancellationTokenSource,
  commands,
  type Disposable,
  type InlineCompletionContext,
  type InlineCompletionItem,
  InlineCompletionTriggerKind,
  languages,
  type Position,
  type TextDocument,
  window,
} from "vscode";
import manifest from "../package.json";
import { fittingEveryCursor } from "./cursors";
import { DOCUMENTS } from "./documents";
import type { Question, Server } from "./server";
import { popupWaits } from "./settings";

// VS Code waits 50 ms before it asks, so its popup is held for less than 150 ms in all.
const POPUP_PATIENCE_MS = 90;
const PROVIDER_ID = `${manifest.publisher}.${manifest.name}:*`;
const BUILT_IN = "editor.action.inlineSuggest";

/** One state of the document, the cursor and the popup. */
class Place implements Question {
  readonly version: number;
  readonly work = new CancellationTokenSource();
  /** Oldest first. */
  readonly offers: InlineCompletionItem[] = [];
  chosen = 0;
  hasMore = true;
  asking: Promise<void> | undefined;

  constructor(
    readonly document: TextDocument,
    readonly position: Position,
    readonly context: InlineCompletionContext,
  ) {
    this.version = document.version;
  }

  is(document: TextDocument, position: Position): boolean {
    const isSameText = document === this.document && document.version === this.version;
    return isSameText && position.isEqual(this.position);
  }

  get hasCursor(): boolean {
    const editor = window.activeTextEditor;
    return !!editor && this.is(editor.document, editor.selection.active);
  }

  get shown(): InlineCompletionItem[] {
    return fittingEveryCursor(this.document, this.offers.slice(this.chosen, this.chosen + 1));
  }
}

export class Suggestions {
  private place: Place | undefined;
  private registration = this.register();
  private tookLine = false;

  constructor(
    private readonly server: () => Server | undefined,
    private readonly onGhostText: () => void,
  ) {}

  async askByHand(): Promise<void> {
    this.forget();
    await commands.executeCommand(`${BUILT_IN}.hide`);
    await commands.executeCommand("hideSuggestWidget"); // or the answer would have to fit its item
    await this.trigger(true);
  }

  /** Go to the next or the previous suggestion. Past either end, ask for one more first. */
  async cycle(step: 1 | -1): Promise<void> {
    const { place } = this;
    if (place?.asking) return;
    if (!place?.hasCursor || !place.offers.length) {
      // What is showing is another extension's.
      await commands.executeCommand(`${BUILT_IN}.${step > 0 ? "showNext" : "showPrevious"}`);
      return;
    }
    if (place.hasMore && !place.offers[place.chosen + step]) await this.ask(place);
    if (place !== this.place || place.offers.length === 1) return;
    place.chosen = (place.chosen + step + place.offers.length) % place.offers.length;
    await commands.executeCommand(`${BUILT_IN}.hide`); // or VS Code keeps it in front
    await this.trigger(true);
  }

  async acceptLine(): Promise<void> {
    this.setTookLine(true); // the rest starts with indentation, where VS Code's Tab would only indent
    if (this.place && popupOf(this.place)) {
      // Beside the popup, VS Code would take only the rest of its item.
      await commands.executeCommand("hideSuggestWidget");
      await this.trigger(true);
    }
    await commands.executeCommand(`${BUILT_IN}.acceptNextLine`);
  }

  /** The server could not answer before, and may now. */
  async retry(): Promise<void> {
    const { place } = this;
    await place?.asking;
    if (!place || place !== this.place || place.offers.length || place.asking) return;
    await this.ask(place);
    await this.showLate(place);
  }

  cursorMoved(): void {
    if (!this.place?.hasCursor) this.forget();
    if (window.activeTextEditor?.selection.active.character !== 0) this.setTookLine(false);
  }

  forget(): void {
    this.place?.work.cancel();
    this.place = undefined;
  }

  dispose(): void {
    this.forget();
    this.registration.dispose();
  }

  private async provide(asked: Place, token: CancellationToken): Promise<InlineCompletionItem[]> {
    const { document, position, context } = asked;
    const known = this.place;
    // What continues an item of the popup still holds when the popup has closed.
    const fits =
      known?.is(document, position) && [undefined, popupOf(known)].includes(popupOf(asked));
    if (fits && known?.offers.length) return this.offer(known);
    this.forget();
    this.place = asked;
    const answer = this.ask(asked);
    if (context.triggerKind === InlineCompletionTriggerKind.Automatic && popupWaits(document)) {
      // The request runs on, until an edit or a move ends it.
      await Promise.race([answer, sleep(POPUP_PATIENCE_MS)]);
      if (asked.asking) void answer.then(() => this.showLate(asked));
    } else {
      const cancelling = token.onCancellationRequested(() => asked.work.cancel());
      await answer;
      cancelling.dispose(); // VS Code cancels the token of a request that is answered, too
    }
    return this.offer(asked);
  }

  private offer({ shown }: Place): InlineCompletionItem[] {
    if (shown.length) this.onGhostText();
    return shown;
  }

  private ask(place: Place): Promise<void> {
    const request = this.server()?.suggest(place, place.offers, place.work.token);
    return (place.asking = Promise.resolve(request).then((item) => {
      if (item) place.offers.push(item);
      else if (place.offers.length) place.hasMore = false;
      place.asking = undefined;
    }));
  }

  private async showLate(place: Place): Promise<void> {
    if (place === this.place && place.hasCursor && place.shown.length) await this.trigger(false);
  }

  private async trigger(explicit: boolean): Promise<void> {
    // VS Code remembers a provider's answer at a place, even an empty one. A new one is asked.
    this.registration.dispose();
    this.registration = this.register();
    // An automatic trigger does nothing in a session that is active, unless it names a provider.
    await commands.executeCommand(`${BUILT_IN}.trigger`, { explicit, providerId: PROVIDER_ID });
  }

  private register(): Disposable {
    return languages.registerInlineCompletionItemProvider(DOCUMENTS, {
      provideInlineCompletionItems: (document, position, context, token) =>
        this.provide(new Place(document, position, context), token),
    });
  }

  private setTookLine(tookLine: boolean): void {
    if (tookLine !== this.tookLine)
      void commands.executeCommand("setContext", "foretype.tookLine", tookLine);
    this.tookLine = tookLine;
  }
}

function popupOf({ context }: Place): string | undefined {
  return context.selectedCompletionInfo && JSON.stringify(context.selectedCompletionInfo);
}
