package console

import "sync"

// recent remembers what can be looked up again, and so may forget it at any time.
type recent[T any] struct {
	mutex  sync.Mutex
	values map[string]T
}

func (r *recent[T]) get(key string) (value T, found bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	value, found = r.values[key]
	return value, found
}

func (r *recent[T]) put(key string, value T) {
	const most = 500
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.values == nil || len(r.values) >= most {
		r.values = map[string]T{}
	}
	r.values[key] = value
}
