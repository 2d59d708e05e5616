// The projects that this browser keeps, in IndexedDB. The server keeps none.
//
//   summaries  by id           what the list of projects shows
//   documents  by id           the file, and its segments
//   drafts     by [id, index]
//   edits      by [id, index]  apart from the drafts, so that no other tab's draft replaces one

const STORES = ["summaries", "documents", "drafts", "edits"];
let database = null;

/** Put each [store, key, value] at once. A value of null deletes its key. */
export async function write(entries) {
  const transaction = await begin("readwrite");
  for (const [name, key, value] of entries) {
    const store = transaction.objectStore(name);
    if (value === null) store.delete(key);
    else store.put(value, key);
  }
  transaction.commit(); // without this, a reload just after a key press could abort it
  await new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
}

export async function readSummaries() {
  return await resultOf((await begin("readonly")).objectStore("summaries").getAll());
}

/** Return all that is kept of a project. Its drafts and edits are lists of [index, value]. */
export async function readProject(id) {
  const transaction = await begin("readonly");
  const [summaries, documents, drafts, edits] = STORES.map((name) => transaction.objectStore(name));
  const results = await Promise.all([resultOf(summaries.get(id)), resultOf(documents.get(id)), readRows(drafts, id), readRows(edits, id)]);
  return { summary: results[0], source: results[1], drafts: results[2], edits: results[3] };
}

export function deleteProject(id) {
  return write([["summaries", id, null], ["documents", id, null], ["drafts", rowsOf(id), null], ["edits", rowsOf(id), null]]);
}

async function readRows(store, id) {
  const [keys, values] = await Promise.all([store.getAllKeys(rowsOf(id)), store.getAll(rowsOf(id))].map(resultOf));
  return keys.map(([, index], number) => [index, values[number]]);
}

function rowsOf(id) {
  return IDBKeyRange.bound([id, 0], [id, Infinity]);
}

async function begin(mode) {
  database ??= openDatabase();
  return (await database).transaction(STORES, mode);
}

function openDatabase() {
  const request = indexedDB.open("toushi", 1);
  request.onupgradeneeded = () => STORES.forEach((name) => request.result.createObjectStore(name));
  return resultOf(request);
}

function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
