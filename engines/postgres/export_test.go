package postgres

import "time"

// SetLockWaitBudget shortens the wait for locks.
func (e *Engine) SetLockWaitBudget(budget time.Duration) { e.lockWaitBudget = budget }
