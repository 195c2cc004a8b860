// musl includes this for what is special to a processor. A tile needs nothing.
