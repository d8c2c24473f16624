package interop

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
	"github.com/onerow/onerow/engines/enginetest"
)

// commandsFor returns a maker of onerow commands whose home is under dir, and which reach the suite's tables.
func commandsFor(t *testing.T, dir string) func(args ...string) *exec.Cmd {
	config := fmt.Sprintf("connections:\n  %s: {engine: iceberg, catalog: {uri: %q}}\n  delta: {engine: delta, root: %q}\n",
		catalogName, database(t).URL("postgres"), deltaRoot())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "onerow.yaml"), []byte(config), 0o600))
	self, err := os.Executable()
	require.NoError(t, err)
	return func(args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), self, args...)
		command.Dir, command.Stderr = dir, t.Output()
		command.Env = []string{actAsOnerow + "=1", "HOME=" + dir, "ONEROW_HOME=" + filepath.Join(dir, "home"), "AWS_EC2_METADATA_DISABLED=true"}
		return command
	}
}

// changeLog returns batches of VALUES (id, lsn, op, balance). Some changes are sent twice, and some arrive batches late.
func changeLog(random *rand.Rand, batches int) [][]string {
	log, exists := make([][]string, batches), map[int]bool{}
	for lsn := range batches * 25 {
		id, op := random.IntN(40), "c"
		if exists[id] {
			op = pick(random, []string{"u", "u", "d"})
		}
		exists[id] = op != "d"
		onTime, values := lsn/25, fmt.Sprintf("(%d, %d, '%s', %d)", id, lsn, op, random.IntN(1000))
		later := onTime + random.IntN(batches-onTime)
		for _, batch := range pick(random, [][]int{{onTime}, {onTime}, {onTime}, {later}, {onTime, later}}) {
			log[batch] = append(log[batch], values)
		}
	}
	return log
}

const mergeLog = `MERGE INTO $t t USING (
	SELECT id, lsn, op, balance FROM (SELECT *, row_number() OVER (PARTITION BY id ORDER BY lsn DESC) n FROM VALUES %s AS log(id, lsn, op, balance))
	WHERE n = 1) s ON t.id = s.id
	WHEN MATCHED AND s.op = 'd' THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED AND s.op <> 'd' THEN INSERT *`

func TestFollowOfSparksChangeLogEqualsSparksMerge(t *testing.T) {
	const columns, batches = "id INT, lsn INT, op STRING, balance INT", 9
	eachFormat(t, map[string]format{
		"Iceberg v2": sparkIcebergV2.with("commit.retry.num-retries=20"),
		"Iceberg v3": sparkIcebergV3.with("commit.retry.num-retries=20"),
		"Delta":      deltaWithVectors,
	}, func(t *testing.T, f format) {
		dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 0))
		followed, merged, onerow := f.create(t, columns), f.create(t, columns), commandsFor(t, dir)
		start := func() (kill func()) {
			follow := onerow("follow", followed.onerowName(), "--keys=id", "--latest=lsn", "--delete-when=op = 'd'",
				"--max-removed-fraction=1", "--every=100ms", "--heartbeat-timeout=1s")
			require.NoError(t, follow.Start())
			return func() {
				require.NoError(t, follow.Process.Kill())
				require.ErrorContains(t, follow.Wait(), "killed")
			}
		}
		awaitCaughtUp := func() {
			since := time.Now()
			require.EventuallyWithT(t, func(c *assert.CollectT) {
				var info client.FollowInfo
				printed, err := onerow("follows", followed.onerowName(), "--json").Output()
				require.NoError(c, err)
				require.NoError(c, json.Unmarshal(printed, &info))
				assert.True(c, info.Runs > 0 && info.CaughtUpAt.After(since), "%s", printed)
			}, 3*time.Minute, 300*time.Millisecond)
		}

		var all []string
		kill := start()
		for i, batch := range changeLog(random, batches) {
			all = append(all, batch...)
			followed.exec("INSERT INTO $t VALUES " + strings.Join(batch, ", "))
			switch i % 3 {
			case 0:
				awaitCaughtUp() // So that later rows are late for keys that are already gone.
			case 1:
				time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
				kill()
				enginetest.DamageIndexes(filepath.Join(dir, "home", "state"), random)
				kill = start()
			}
		}
		awaitCaughtUp()
		kill()

		merged.exec(fmt.Sprintf(mergeLog, strings.Join(all, ", ")))
		want := lines(merged.query("SELECT * FROM $t"))
		require.Less(t, len(want), 40, "the log deletes no key")
		followed.expect("SELECT * FROM $t", want...)
		followed.checkStatistics()

		// Spark's own maintenance leaves the memory of deleted keys alone: the whole log, sent again, changes nothing.
		followed.maintain()
		followed.exec("INSERT INTO $t SELECT * FROM VALUES " + strings.Join(all, ", ") + " AS log(id, lsn, op, balance) WHERE op <> 'd'")
		followed.dedup(engines.Action{Keys: engines.Names{"id"}, DeleteWhen: "op = 'd'",
			Survivor: engines.Survivor{Mode: engines.Latest, OrderBy: engines.Names{"lsn"}}})
		followed.expect("SELECT * FROM $t", want...)
	})
}
