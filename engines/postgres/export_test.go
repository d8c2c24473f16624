package postgres

import "time"

// SetPatience shortens the wait for locks.
func (e *Engine) SetPatience(patience time.Duration) { e.patience = patience }
