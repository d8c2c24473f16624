package embedded

import (
	"context"
	"database/sql"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/server/common/searchattribute/sadefs"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/onerow/onerow/activities"
)

// overlapGuard limits each of onerow's schedules to one run at a time. The scheduler of Temporal 1.32 counts a
// run only once it has recorded its start. It therefore starts a second run if one is due before that, or
// after a kill that lost the record. Temporal 1.33 needs no guard.
type overlapGuard struct {
	history  *sql.DB
	starting *semaphore.Weighted
}

func guardOverlaps(history *sql.DB) grpc.UnaryServerInterceptor {
	return overlapGuard{history: history, starting: semaphore.NewWeighted(1)}.intercept
}

func (g overlapGuard) intercept(ctx context.Context, request any, call *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	start, isStart := request.(*workflowservice.StartWorkflowExecutionRequest)
	frontend, isFrontend := call.Server.(workflowservice.WorkflowServiceServer)
	if !isStart || !isFrontend {
		return handle(ctx, request)
	}
	schedule := scheduleOf(start)
	if schedule == "" {
		return handle(ctx, request)
	}
	if err := g.starting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer g.starting.Release(1)
	if err := g.refuseOverlap(ctx, frontend, schedule, start.GetWorkflowId()); err != nil {
		return nil, err
	}
	// A cancelled start could still succeed after the next start has been checked.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	return handle(ctx, request)
}

// scheduleOf returns the id of the schedule that asks for this start, or "" if none of onerow's does.
func scheduleOf(start *workflowservice.StartWorkflowExecutionRequest) (id string) {
	if note, _ := activities.ReadNote(start.GetMemo()); note.Format > 0 {
		scheduledBy := start.GetSearchAttributes().GetIndexedFields()[sadefs.TemporalScheduledById]
		_ = converter.GetDefaultDataConverter().FromPayload(scheduledBy, &id) // A command's run has none.
	}
	return id
}

// refuseOverlap returns the error that makes the scheduler drop a run, if the schedule has an unfinished one.
// The run with the given id does not count, because a start may be retried.
func (g overlapGuard) refuseOverlap(ctx context.Context, frontend workflowservice.WorkflowServiceServer, schedule, workflowID string) error {
	// Temporal's list of workflows lags behind its file. A run's id is the schedule's, a dash,
	// and a time of fixed length.
	var began time.Time
	err := g.history.QueryRowContext(ctx, `
		SELECT start_time FROM current_executions
		WHERE shard_id = 1 AND namespace_id IN (SELECT id FROM namespaces)
			AND workflow_id BETWEEN ?1 || '-0' AND ?1 || '-9' AND length(workflow_id) = length(?2)
			AND workflow_id <> ?2 AND status = ?3
		ORDER BY start_time DESC LIMIT 1`,
		schedule, workflowID, enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING).Scan(&began)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	described, err := frontend.DescribeSchedule(ctx, &workflowservice.DescribeScheduleRequest{Namespace: namespace, ScheduleId: schedule})
	// An older run belongs to a deleted schedule of this name, and may wait for a config that is gone.
	if err != nil || began.Before(described.GetInfo().GetCreateTime().AsTime()) {
		return err
	}
	return serviceerror.NewWorkflowExecutionAlreadyStarted("the schedule's last run goes on", "", "")
}
