package engines

// Capabilities says what an engine can do. Front ends ask this, and never compare an engine's name.
type Capabilities struct {
	// Topics means that the connection holds a stream's topics, and no tables.
	Topics bool `json:"topics,omitempty"`
	// Webhook means that the connection takes notifications, and holds no tables.
	Webhook bool `json:"webhook,omitempty"`
	// DataFiles means that a table consists of data files and a commit log. Such a table reports its Health,
	// can be optimized, accepts a delete mode, and records the order in which its rows were written.
	DataFiles bool `json:"data_files,omitempty"`
	// KeepsRemovedRows means that an undo reads the removed rows from a table of their own. Without it,
	// an undo reads the state before the run.
	KeepsRemovedRows bool `json:"keeps_removed_rows,omitempty"`
	// ForeignKeys means that other tables can reference a table's rows.
	ForeignKeys bool `json:"foreign_keys,omitempty"`
	// UpdatesRows means that a run can fill the NULLs of the rows that stay.
	UpdatesRows bool `json:"updates_rows,omitempty"`
	// StateName is the format's word for one state of a table, such as "snapshot" or "version".
	StateName string `json:"state_name,omitempty"`
	// RetentionDays is how long an undo lasts, and vacuum keeps history, unless the table or the run says otherwise.
	RetentionDays int `json:"retention_days,omitempty"`
}
