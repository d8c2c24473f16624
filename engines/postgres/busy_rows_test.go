package postgres_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/engines/postgres"
	"github.com/onerow/onerow/internal/faults"
)

func TestARunFinishesBesideAWriterThatAlwaysChangesSomeKeys(t *testing.T) {
	for name, table := range map[string]string{
		"plain": "",
		"partitioned": `PARTITION BY HASH (id); CREATE TABLE even PARTITION OF people FOR VALUES WITH (MODULUS 2, REMAINDER 0);
			CREATE TABLE odd PARTITION OF people FOR VALUES WITH (MODULUS 2, REMAINDER 1)`,
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t, `CREATE TABLE people (id int, name int, visits int DEFAULT 0) `+table+`;
				INSERT INTO people SELECT id, id % 1000 FROM generate_series(0, 2999) id`)
			db.Memory = 64 << 10
			// After each ranking, the writer changes a loser of key 7 and the survivor of key 500,
			// and deletes the survivor of one more key.
			tries := 0
			ctx := faults.With(t.Context(), func(point faults.Point) error {
				if point == faults.Ranked {
					tries++
					db.exec(fmt.Sprintf("UPDATE people SET visits = visits + 1 WHERE id IN (7, 2500); DELETE FROM people WHERE id = %d", 2900+tries))
				}
				return nil
			})
			driver := db.start()
			require.NoError(t, driver.Finish(ctx))
			require.Equal(t, []int64{3, 997, 2*997 - 2}, []int64{driver.Removal.KeysLeft, driver.Removal.DuplicateKeys, driver.Removal.RowsToRemove})
			require.Empty(t, driver.Removal.UniqueIndex)
			db.requireRows("SELECT name, count(*), sum(visits) FROM people GROUP BY name HAVING count(*) > 1 ORDER BY name", "7|3|3 500|3|3 903|2|0")
			db.requireRows("SELECT count(DISTINCT name), count(*) FILTER (WHERE id >= 2000) FROM people", "1000|997")

			db.undo(driver)
			db.requireRows("SELECT count(*) FROM people", "2997")
		})
	}
}

func TestARunLeavesAKeyWhoseRowIsHeldForLong(t *testing.T) {
	db := newDatabase(t, people)
	db.hold(`UPDATE people SET name = name WHERE id = 3`)
	driver := db.start()
	driver.Engine.(*postgres.Engine).SetLockWaitBudget(8 * time.Second)
	require.NoError(t, driver.Finish(t.Context()))
	require.EqualValues(t, 1, driver.Removal.KeysLeft)
	db.requirePeople("2 3 4 5 6")
}
