// Sorts the `foretype` settings by who reads them: this client, the server at its start, or the running server.

import { type ConfigurationScope, ConfigurationTarget, type TextDocument, workspace } from "vscode";
import manifest from "../package.json";

export const SECTION = "foretype";
const CLIENT_KEYS = ["enable", "disabledLanguages", "serverPath"];

/** What a server is started with. A change to any of it needs a new server. */
export interface Launch {
  serverPath: string;
  options: Record<string, unknown>;
}

function section(scope?: ConfigurationScope) {
  return workspace.getConfiguration(SECTION, scope);
}

function serverKeys(machineScoped: boolean): string[] {
  return Object.entries(manifest.contributes.configuration.properties)
    .filter(([, setting]) => ("scope" in setting && setting.scope === "machine") === machineScoped)
    .map(([name]) => name.slice(SECTION.length + 1))
    .filter((key) => !CLIENT_KEYS.includes(key));
}

function userValue(key: string): unknown {
  return section().inspect(key)?.globalValue;
}

function list(value: unknown): string[] {
  return [value].flat().filter((item) => typeof item === "string");
}

/** A workspace may add to a list that keeps text from the model, but may not take from it. */
function combined(key: string): string[] {
  return [...list(userValue(key)), ...list(section().inspect(key)?.workspaceValue)];
}

export function isEnabled(scope?: ConfigurationScope): boolean {
  return section(scope).get("enable") !== false;
}

/** Whether any document may need the server: a language or a folder can be on by itself. */
export function isEnabledAnywhere(): boolean {
  const languages = section().inspect("enable")?.languageIds ?? [];
  const scopes = [
    ...languages.map((languageId) => ({ languageId })),
    ...(workspace.workspaceFolders ?? []),
  ];
  return isEnabled() || scopes.some(isEnabled);
}

/** A workspace cannot switch on a language that the user has switched off. */
export function isLanguageOff(document: TextDocument): boolean {
  return (
    combined("disabledLanguages").includes(document.languageId) ||
    section(document).inspect("enable")?.globalLanguageValue === false ||
    (!isEnabled(document) && (isEnabled(document.uri) || !isEnabled()))
  );
}

export function isAutomatic(status: { automatic?: boolean }): boolean {
  // The server also knows the user's settings file.
  return section().get<boolean | null>("automatic") ?? status.automatic ?? true;
}

export function editorSuggests(document: TextDocument | undefined): boolean {
  return workspace.getConfiguration("editor", document).get("inlineSuggest.enabled") !== false;
}

/** Whether VS Code keeps its own popup closed until we have answered. */
export function popupWaits(document: TextDocument): boolean {
  const setting = workspace.getConfiguration("editor", document).get("quickSuggestions");
  return JSON.stringify(setting ?? null).includes("offWhenInlineCompletions");
}

export function launchSettings(): Launch {
  const path = userValue("serverPath");
  return {
    serverPath: typeof path === "string" ? path.trim() : "",
    options: Object.fromEntries(serverKeys(true).map((key) => [key, userValue(key)])),
  };
}

/** The answer to `workspace/configuration`. */
export function liveSettings(): Record<string, unknown> {
  const values = Object.fromEntries(serverKeys(false).map((key) => [key, section().get(key)]));
  return { ...values, secretFiles: combined("secretFiles"), offFiles: combined("offFiles") };
}

export async function clearModel(): Promise<void> {
  await section().update("model", undefined, ConfigurationTarget.Global);
}

export async function setSwitch(key: "enable" | "automatic", isOn: boolean): Promise<void> {
  const inWorkspace = section().inspect(key)?.workspaceValue !== undefined;
  const target = inWorkspace ? ConfigurationTarget.Workspace : ConfigurationTarget.Global;
  await section().update(key, isOn, target);
}

export async function toggleLanguage(document: TextDocument): Promise<void> {
  const [key, language] = ["disabledLanguages", document.languageId];
  const lists = section().inspect(key);
  if (!isLanguageOff(document)) {
    await section().update(
      key,
      [...list(lists?.globalValue), language],
      ConfigurationTarget.Global,
    );
    return;
  }
  const switches = section(document).inspect("enable");
  for (const [target, languages, enable] of [
    [ConfigurationTarget.Global, list(lists?.globalValue), switches?.globalLanguageValue],
    [ConfigurationTarget.Workspace, list(lists?.workspaceValue), switches?.workspaceLanguageValue],
    [ConfigurationTarget.WorkspaceFolder, list([]), switches?.workspaceFolderLanguageValue],
  ] as const) {
    const others = languages.filter((other) => other !== language);
    if (others.length < languages.length) await section().update(key, others, target);
    if (enable === false) await section(document).update("enable", undefined, target, true);
  }
  // Foretype is off in general, so this language needs a switch of its own.
  if (!isEnabled() && isLanguageOff(document))
    await section(document).update("enable", true, ConfigurationTarget.Global, true);
  // No extension can edit a language's block in the remote settings.
  if (isLanguageOff(document))
    throw new Error(`Remove foretype.enable from "[${language}]" in your remote settings.`);
}
