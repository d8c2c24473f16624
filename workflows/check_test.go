package workflows_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onerow/onerow/client"
	"github.com/onerow/onerow/engines"
)

func TestDoctorAsksAWorkerAboutEachConnection(t *testing.T) {
	s := newStage(t)
	s.fail("examine", 1, engines.Invalid.Errorf("The login was refused."))
	_, err := s.Connections(t.Context()) // The worker is polling by then.
	require.NoError(t, err)
	diagnoses := s.Doctor(t.Context(), nil)
	require.Len(t, diagnoses, 4)
	assert.True(t, diagnoses[0].OK && diagnoses[1].OK && diagnoses[2].OK, "%v", diagnoses)
	assert.Equal(t, client.Diagnosis{Subject: "dwh", Check: engines.Check{Name: "connection", Message: "The login was refused."}}, diagnoses[3])
	s.record("examined")
}

func (s *script) CheckFiles(ctx context.Context, _ engines.TableName, attempt engines.Attempt) ([]engines.Check, error) {
	return []engines.Check{{Name: "statistics", Message: "Wrong in 1 file."}}, s.step(ctx, "check files", attempt)
}

func TestACheckOfFilesOutlastsAFailureOfTheStore(t *testing.T) {
	s := newStage(t)
	s.fail("check files", 1, errors.New("connection reset"))
	checks, err := s.Client.CheckFiles(t.Context(), orders.String())
	require.NoError(t, err)
	assert.Equal(t, []engines.Check{{Name: "statistics", Message: "Wrong in 1 file."}}, checks)
	s.record("files-checked")
}
