package kernels

import "context"

// A pass takes one kind of thing out of the best candidate. It gets the operations that may go from [search.free],
// and delta-debugs them with [search.reduceGroups], or other items with [search.reduce]. [search.guess] tries one candidate.
//
// To add one, write its method in pass_NAME.go (pass_launches.go is the shortest), and list it in passes.
type pass struct {
	name string // for the progress line
	run  func(*search, context.Context) error
	// zeroesInputs says that it zeroes some of what the failing block reads. It is left out if
	// zeroed inputs make the launch fail by themselves, as a divisor would: the result would then show a fault of our making.
	zeroesInputs bool
}

// passes run in this order: the larger the items, the sooner.
var passes = []pass{
	{name: "launches", run: (*search).reduceLaunches},
	{name: "transfers", run: (*search).reduceTransfers}, // all but launches: copies, memsets, allocations
	// If zeroing moves the bad value to another block, as a filter does, the data must go before a block is chosen.
	{name: "data", run: (*search).reduceMovingData, zeroesInputs: true},
	{name: "blocks", run: (*search).reduceBlocks, zeroesInputs: true},
	{name: "data", run: (*search).reduceData, zeroesInputs: true},
}

// shrink tries the guesses, and then runs the passes until none of them removes anything.
func (s *search) shrink(ctx context.Context) error {
	if !s.guessed {
		s.OnPass("guesses")
		if err := s.guessLaunches(ctx); err != nil {
			return err
		}
		s.guessed = true
	}
	// Learning that a kernel needs all its blocks changes what the passes try, so that calls for another round too.
	for before, inseparable := "", 0; before != s.best.key() || inseparable != len(s.inseparable); {
		before, inseparable = s.best.key(), len(s.inseparable)
		s.culprits, s.left = nil, Shortfall{Abandoned: s.left.Abandoned}
		for _, p := range passes {
			if p.zeroesInputs && s.zerosFail {
				continue
			}
			s.OnPass(p.name)
			if err := p.run(s, ctx); err != nil {
				return err
			}
		}
	}
	if s.zerosFail {
		return s.dropControl(ctx)
	}
	return s.restoreCulprit(ctx)
}
