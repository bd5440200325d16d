package sandbox

func (c *command) becomeJob() {
	c.runner.mu.Lock()
	defer c.runner.mu.Unlock()
	if c.jobID.Load() == 0 {
		c.runner.lastJob++
		c.jobID.Store(int64(c.runner.lastJob))
	}
}

func (c *command) describe() Job {
	usage := c.lastUsage()
	return Job{
		ID: int(c.jobID.Load()), Workspace: c.spec.Workspace, Label: c.spec.Label, Tier: c.tier,
		Started: c.started, PIDs: usage.PIDs, Ports: usage.Ports,
	}
}

// detach makes a job of the processes that have outlived bash.
func (c *command) detach() *Job {
	c.detached = true
	c.becomeJob()
	c.measure()
	job := c.describe()
	if c.spec.JobOutput != nil {
		output := c.spec.JobOutput(job)
		c.jobOutput.mu.Lock()
		c.jobOutput.to = output
		c.jobOutput.mu.Unlock()
	}
	for _, o := range c.outlets {
		o.resume(&c.jobOutput)
	}
	go func() {
		<-c.ended
		c.finish()
	}()
	return &job
}
