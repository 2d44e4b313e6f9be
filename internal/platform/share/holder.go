package share

import "context"

// Kind is the capacity in which a Holder acts. Each has shares of its own, so that a user's
// token cannot lock the app's backend out of that same user.
type Kind uint8

// The kinds of holder.
const (
	User   Kind = iota + 1 // requests that an API key makes about one user
	Token                  // requests made with any of one user's tokens
	Route                  // requests to one route that name no user
	Upkeep                 // work that a user's reads set off, and that outlives them
)

// Holder is whoever a use of a resource counts against. The zero Holder is the process itself,
// which only totals bound.
type Holder struct {
	Kind Kind
	Name string
}

type holderKey struct{}

// WithHolder returns a context whose work counts against holder.
func WithHolder(ctx context.Context, holder Holder) context.Context {
	return context.WithValue(ctx, holderKey{}, holder)
}

// HolderOf returns whom the work under ctx counts against.
func HolderOf(ctx context.Context) Holder {
	holder, _ := ctx.Value(holderKey{}).(Holder)
	return holder
}

// AsUpkeep returns a context whose work counts against the Upkeep of ctx's holder.
func AsUpkeep(ctx context.Context) context.Context {
	holder := HolderOf(ctx)
	if holder == (Holder{}) {
		return ctx
	}
	return WithHolder(ctx, Holder{Upkeep, holder.Name})
}
