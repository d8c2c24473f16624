package console

import "sync"

// cache is a bounded map that may drop its entries at any time.
type cache[T any] struct {
	mutex  sync.Mutex
	values map[string]T
}

func (r *cache[T]) get(key string) (value T, found bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	value, found = r.values[key]
	return value, found
}

func (r *cache[T]) put(key string, value T) {
	const maxEntries = 500
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.values == nil || len(r.values) >= maxEntries {
		r.values = map[string]T{}
	}
	r.values[key] = value
}
