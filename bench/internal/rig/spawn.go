package rig

import "os/exec"

// Spawn starts a program that needs no Temporal.
func Spawn(command *exec.Cmd) (*Process, error) { return &Process{command}, command.Start() }
