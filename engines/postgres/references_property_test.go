package postgres_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/enginetest"
)

// town is the model. A person's id is the index, and the shop is half of the id.
type town struct {
	names, bosses []int
	// payers holds each invoice's person.
	payers []int
}

func randomTown(random *rand.Rand, people int) town {
	var created town
	// Few enough that a run holds them in the least memory.
	copies := random.Perm(people)[:1+random.IntN(min(people, 400))]
	somebody := func() int {
		if random.IntN(2) == 0 {
			return copies[random.IntN(len(copies))]
		}
		return random.IntN(people)
	}
	for id := range people {
		created.names, created.bosses = append(created.names, id), append(created.bosses, somebody())
	}
	for _, id := range copies {
		created.names[id] = created.names[somebody()]
	}
	for range 200 {
		created.payers = append(created.payers, somebody())
	}
	return created
}

func (t town) load(db database) {
	db.Exec(db.t, `
		WITH loaded AS (INSERT INTO people SELECT n - 1, name, (n - 1) / 2, boss FROM unnest($1::int[], $2::int[]) WITH ORDINALITY given (name, boss, n))
		INSERT INTO invoices SELECT n - 1, payer, payer / 2 FROM unnest($3::int[]) WITH ORDINALITY given (payer, n)`, t.names, t.bosses, t.payers)
}

// survivors gives each person the one who stays in their place. Those below first are left alone.
func (t town) survivors(first int, latest bool) []int {
	best := map[int]int{}
	for id := first; id < len(t.names); id++ {
		if _, seen := best[t.names[id]]; latest || !seen {
			best[t.names[id]] = id
		}
	}
	survivors := make([]int, len(t.names))
	for id, name := range t.names {
		survivors[id] = id
		if id >= first {
			survivors[id] = best[name]
		}
	}
	return survivors
}

func (t town) require(db database, survivors []int) {
	db.t.Helper()
	var people, invoices []string
	for id, survivor := range survivors {
		if survivor == id {
			people = append(people, fmt.Sprintf("%d|%d|%d", id, t.names[id], survivors[t.bosses[id]]))
		}
	}
	for id, payer := range t.payers {
		invoices = append(invoices, fmt.Sprintf("%d|%d|%d", id, survivors[payer], survivors[payer]/2))
	}
	require.True(db.t, slices.Equal(people, db.Query(db.t, "SELECT id, name, boss FROM people ORDER BY id")), "people differ from the model")
	require.Equal(db.t, invoices, db.Query(db.t, allInvoices))
}

func TestRandomReferencesAreRepointedAsInTheModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			onDelete := []string{"CASCADE", "SET NULL", "RESTRICT", "NO ACTION"}[seed/2]
			db := newDatabase(t, fmt.Sprintf(`
				CREATE TABLE people (id int PRIMARY KEY, name int, shop int, boss int REFERENCES people ON DELETE %s, UNIQUE (shop, id));
				CREATE TABLE invoices (id int PRIMARY KEY, person int, shop int, FOREIGN KEY (shop, person) REFERENCES people (shop, id) ON DELETE %[1]s);
				CREATE INDEX ON people (boss)`, onDelete))
			people := 60
			if spills := seed%2 == 1; spills {
				people, db.Memory = 20_000, 128<<10
			}
			model, first, latest := randomTown(random, people), random.IntN(people/3), random.IntN(2) == 0
			model.load(db)

			rule := action(repoint, keepRemoved, where(fmt.Sprint("id >= ", first)))
			if !latest {
				rule = enginetest.Earliest(rule, "id")
			}
			driver, err := enginetest.Deduplicate(t.Context(), db.Engine(t), rule)
			require.NoError(t, err)
			require.Positive(t, driver.Removal.RowsRepointed)
			model.require(db, model.survivors(first, latest))
			db.undo(driver)
			model.require(db, model.survivors(people, latest))
		})
	}
}
