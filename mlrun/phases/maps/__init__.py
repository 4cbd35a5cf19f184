"""Phase diagrams over two parameters, from the sweeps along each of them."""
