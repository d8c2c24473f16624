// The JSON that the console's API speaks. The Go types of the same names say what each field means.

/**
 * @typedef {object} Visit One showing of a page.
 * @property {string} id What the address names after its section.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Ends when the page is left.
 */

/**
 * @typedef {object} Action
 * @property {string} table
 * @property {string} [name]
 * @property {string[]} [keys]
 * @property {string[]} [except]
 * @property {{mode?: string, order_by?: string[]}} [survivor]
 * @property {boolean} [backup]
 * @property {boolean} [keep_removed]
 * @property {string} [null_keys]
 * @property {number} [max_removed_fraction]
 * @property {string} [where]
 * @property {string} [references]
 * @property {string} [undo_for]
 * @property {string} [delete_mode]
 * @property {string} [delete_when]
 * @property {string} [remember_deletes]
 * @property {string[]} [fill_nulls]
 * @property {string[]} [also_repoint]
 * @property {string} [report]
 */

/** @typedef {{id: string, action: Action, version: string, schedule?: ScheduleInfo, error?: string}} SavedAction */
/** @typedef {{cron: string, time_zone: string}} Timing */
/** @typedef {{kind: string, message: string, line?: number}} Problem */
/** @typedef {{code: string, message: string, refuses?: boolean}} Warning */
/** @typedef {{step?: string, doing: string, done?: number, total?: number, unit?: string, notice?: string, question?: string}} Progress */

/** @typedef {{name: string, type: string, kind: string, no_equality?: boolean, sortable?: boolean, may_hold_json?: boolean, fields?: Column[]}} Column */
/**
 * @typedef {{topics?: boolean, data_files?: boolean, keeps_removed_rows?: boolean, foreign_keys?: boolean, updates_rows?: boolean,
 *   state_name?: string, retention_days?: number}} Capabilities
 */
/** @typedef {{table: string, engine: string, capabilities: Capabilities, columns: Column[], identifier?: string[], read_only?: boolean}} Description */
/** @typedef {{rows: number, files: number, bytes: number, small_files: number, deleted_rows: number, file_sizes: number[], advice: string}} Health */
/** @typedef {{table: string, health?: Health, estimate?: {rows: number, bytes: number}, error?: string}} TableHealth */
/** @typedef {{rows: number, keys?: string[], at: string}} DuplicateCount */
/** @typedef {{keys: string[], except: string[], order_by: string[], null_keys?: string, rows_to_remove: number, why: string}} Candidate */
/** @typedef {{summary: string, candidates: Candidate[]}} Profile */

/** @typedef {{copies: number, columns: {name: string, values: (string|null)[], differs: boolean}[]}} Sample */

/**
 * @typedef {object} ScanResult
 * @property {number} rows
 * @property {number} rows_to_remove
 * @property {number} duplicate_keys
 * @property {number} [keys_deleted]
 * @property {number} max_copies
 * @property {number} null_key_rows
 * @property {number} null_key_rows_to_remove
 * @property {{from: number, to: number, keys: number}[]} [copies]
 * @property {string[]} keys
 * @property {boolean} reversible
 * @property {number} [kept_for_seconds]
 * @property {Warning[]} warnings
 * @property {Sample[]} [samples]
 */

/**
 * @typedef {object} Result The result of any workflow or step. Each has only some of the fields.
 * @property {string} [outcome]
 * @property {string} [summary]
 * @property {Warning[]} [warnings]
 * @property {boolean} [reversible]
 * @property {string[]} [keys]
 * @property {object[]} [steps]
 * @property {string} [undoes]
 * @property {string} [snapshot]
 * @property {string} [backup_table]
 * @property {string} [removed_table]
 * @property {{path: string, bytes: number}[]} [files]
 * @property {string[]} [tables_dropped]
 * @property {string} [as_of]
 * @property {string} [plan]
 * @property {number} rows
 * @property {number} rows_to_remove
 * @property {number} rows_before
 * @property {number} rows_after
 * @property {number} rows_removed
 * @property {number} rows_restored
 * @property {number} duplicate_keys
 * @property {number} [keys_deleted]
 * @property {number} files_before
 * @property {number} files_after
 * @property {number} bytes_before
 * @property {number} bytes_after
 * @property {number} files_deleted
 * @property {number} bytes_deleted
 * @property {number} snapshots_expired
 */

/**
 * @typedef {object} RunInfo
 * @property {string} run_id
 * @property {string} workflow
 * @property {string} table
 * @property {string} status
 * @property {string} started_at
 * @property {string} [ended_at]
 * @property {Progress} [progress]
 * @property {string} [schedule]
 * @property {{id: string, title: string}} [source]
 * @property {string} [undone_by]
 * @property {Result|null} result
 * @property {string} [error]
 */

/**
 * @typedef {object} Step
 * @property {string} name
 * @property {string} status
 * @property {string} started_at
 * @property {string} [ended_at]
 * @property {number} [attempts]
 * @property {string} [retried]
 * @property {string} [error]
 * @property {Result} [result]
 * @property {string} [run_id]
 */

/** @typedef {RunInfo & {action?: Action, undo?: {run_id: string}, pipeline?: {name?: string}, steps: Step[]}} RunReport */

/**
 * @typedef {object} ScheduleInfo
 * @property {string} name
 * @property {string} version
 * @property {string} cron
 * @property {string} time_zone
 * @property {Action} [action]
 * @property {{steps: object[]}} [pipeline]
 * @property {boolean} paused
 * @property {string[]} next_times
 * @property {{run_id: string, at: string}[]} recent_runs
 * @property {string} [last_status]
 * @property {string} [notice]
 */

/**
 * @typedef {object} StreamInfo
 * @property {string} name
 * @property {string} status
 * @property {string} started_at
 * @property {string} [from]
 * @property {string} [to]
 * @property {string[]} [keys]
 * @property {number} instances
 * @property {number} ingested
 * @property {number} processed
 * @property {number} dropped
 * @property {number} late
 * @property {number} invalid
 * @property {number} lag
 * @property {string} [notice]
 * @property {string} [error]
 * @property {{at: string, ingested: number, processed: number}[]} [samples]
 */

/**
 * @typedef {object} FollowInfo
 * @property {string} name
 * @property {string} table
 * @property {string} status
 * @property {number} lag_seconds
 * @property {number} runs
 * @property {number} rows_removed
 * @property {number} keys_deleted
 * @property {string} [last_run_id]
 * @property {string} [paused]
 * @property {string} [failing]
 * @property {string} [notice]
 */

export {};
