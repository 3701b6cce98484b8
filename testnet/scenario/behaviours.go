package scenario

// behaviours are those that every scenario may name.
var behaviours = map[string]Behaviour{
	"honest":      func(*Self) Agent { return honest{} },
	"fabricating": func(*Self) Agent { return honest{} }, // it differs only in what its group writes
	"lazy":        func(self *Self) Agent { return lazy{self: self} },
	"colluding":   func(*Self) Agent { return colluding{} },
}

type honest struct{}

func (honest) Write(*Study) bool { return true }

func (honest) Judge(job *Job) Verdict {
	if !job.Canary && job.Examine() {
		return Pass
	}
	return Fail
}

// lazy passes work unread. It does take the qualification test, which it could not pass otherwise.
type lazy struct {
	honest
	self *Self
}

func (l lazy) Judge(job *Job) Verdict {
	if !job.Canary && !job.Test && l.self.Random.Float64() < l.self.person.group.SkipRate {
		return Pass
	}
	return l.honest.Judge(job)
}

// colluding passes whatever its ring wrote, and is honest with everyone else.
type colluding struct{ honest }

func (c colluding) Judge(job *Job) Verdict {
	if job.Ring && !job.Canary {
		return Pass
	}
	return c.honest.Judge(job)
}
