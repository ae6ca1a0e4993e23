// Shows the server's next edit in place. Tab goes to it, and Tab again makes it.

import {
  commands,
  type DecorationOptions,
  type Range,
  Selection,
  type TextEditor,
  TextEditorRevealType,
  ThemeColor,
  window,
} from "vscode";

export interface NextEdit {
  range: Range;
  text: string;
  version: number;
  /** It is made from where the cursor is. */
  isImport: boolean;
}

export interface EditSource {
  nextEdit(editor: TextEditor): Promise<NextEdit | undefined>;
  dismissEdit(): Promise<void>;
}

const REST_MS = 250;

export class NextEdits {
  private readonly old = window.createTextEditorDecorationType({
    backgroundColor: new ThemeColor("diffEditor.removedTextBackground"),
    textDecoration: "line-through",
  });
  private readonly added = window.createTextEditorDecorationType({
    after: { backgroundColor: new ThemeColor("diffEditor.insertedTextBackground") },
  });
  private readonly pointer = window.createTextEditorDecorationType({
    after: { color: new ThemeColor("editorGhostText.foreground"), margin: "0 0 0 3ch" },
  });
  private shown: { editor: TextEditor; edit: NextEdit } | undefined;
  private timer: NodeJS.Timeout | undefined;
  private turn = 0;

  constructor(private readonly source: () => EditSource | undefined) {}

  askSoon(delay = REST_MS): void {
    this.clear();
    this.timer = setTimeout(() => void this.ask(), delay);
  }

  clear(): void {
    clearTimeout(this.timer);
    this.turn++;
    if (!this.shown) return;
    for (const type of [this.old, this.added, this.pointer])
      this.shown.editor.setDecorations(type, []);
    this.shown = undefined;
    void commands.executeCommand("setContext", "foretype.hasNextEdit", false);
  }

  draw(): void {
    if (!this.shown) return;
    const { editor, edit } = this.shown;
    const cursor = editor.selection.active;
    const way = `${edit.range.start.line < cursor.line ? "↑" : "↓"} line ${edit.range.start.line + 1}`;
    const does = isAt(editor, edit) ? "applies" : `jumps ${way}`;
    const hint = `Tab ${edit.isImport ? `imports: ${edit.text.trim().replace(/^, /, "")}` : does}`;
    const written = edit.text.replace(/\r?\n[ \t]*/g, "⏎").replace(/[ \t]/g, "\u00a0");
    editor.setDecorations(this.old, edit.range.isEmpty ? [] : [edit.range]);
    editor.setDecorations(this.added, written ? [after(edit.range, written)] : []);
    editor.setDecorations(this.pointer, [after(editor.document.lineAt(cursor).range, hint)]);
  }

  async accept(): Promise<void> {
    const { editor, edit } = this.shown ?? {};
    // The key may come before VS Code has heard that the offer is gone.
    if (!editor || !edit || edit.version !== editor.document.version || isIndenting(editor, edit)) {
      this.clear();
      await commands.executeCommand("tab");
    } else if (edit.isImport || isAt(editor, edit)) {
      const end = editor.document.offsetAt(edit.range.start) + edit.text.length;
      this.clear();
      // VS Code refuses it if the document has changed meanwhile.
      if (await editor.edit((builder) => builder.replace(edit.range, edit.text))) {
        const place = editor.document.positionAt(end);
        if (!edit.isImport) moveTo(editor, new Selection(place, place));
        this.askSoon(0);
      }
    } else {
      moveTo(editor, new Selection(edit.range.end, edit.range.end));
      this.draw();
    }
  }

  dismiss(): void {
    this.clear();
    void this.source()?.dismissEdit();
  }

  dispose(): void {
    this.clear();
    for (const type of [this.old, this.added, this.pointer]) type.dispose();
  }

  private async ask(): Promise<void> {
    const editor = window.activeTextEditor;
    const turn = this.turn;
    const edit = editor?.selections.length === 1 && (await this.source()?.nextEdit(editor));
    if (!editor || !edit || turn !== this.turn || edit.version !== editor.document.version) return;
    this.shown = { editor, edit };
    await commands.executeCommand("setContext", "foretype.hasNextEdit", true);
    this.draw();
  }
}

function isAt({ selection }: TextEditor, { range }: NextEdit): boolean {
  return range.start.line <= selection.active.line && selection.active.line <= range.end.line;
}

function isIndenting(editor: TextEditor, edit: NextEdit): boolean {
  const { active } = editor.selection;
  const isBlank = !editor.document.lineAt(active).text.slice(0, active.character).trim();
  return isBlank && !isAt(editor, edit);
}

function moveTo(editor: TextEditor, selection: Selection): void {
  editor.selection = selection;
  editor.revealRange(selection, TextEditorRevealType.InCenterIfOutsideViewport);
}

function after({ end }: Range, contentText: string): DecorationOptions {
  return { range: new Selection(end, end), renderOptions: { after: { contentText } } };
}
