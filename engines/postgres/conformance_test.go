package postgres_test

import (
	"testing"

	"github.com/onerow/onerow/engines/enginetest"
	"github.com/onerow/onerow/engines/postgres/postgrestest"
)

func TestConformance(t *testing.T) {
	onEachVersion(t, func(t *testing.T, server *postgrestest.Server) { enginetest.Run(t, server.NewStore(t)) })
}

func TestRealWeatherData(t *testing.T) {
	t.Parallel()
	enginetest.RunWeather(t, postgrestest.NewStore(t))
}

func TestRandomTablesAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	enginetest.RunProperty(t, postgrestest.NewStore(t), 100, 12)
}

func TestRandomTablesAgreeWithTheModelWhenPairsSpill(t *testing.T) {
	t.Parallel()
	store := postgrestest.NewStore(t)
	store.Memory = 1
	enginetest.RunProperty(t, store, 200, 6)
}
