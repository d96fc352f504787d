# Run one R sampler of the Gaussian copula on an ordinal table.
#
#   Rscript copula_peers.R METHOD TABLE.csv SWEEPS SEED OUT
#
# METHOD is sbgcop, bdgraph, BGGM or BGGM-mixed. Prints the seconds of the sampling call.
# OUT gets a row for each sweep after the first tenth, and a column for each pair in the order
# of numpy.triu_indices(p, 1): latent correlations, or edge indicators for bdgraph.

args <- commandArgs(trailingOnly = TRUE)
if (length(args) != 5) stop("usage: Rscript copula_peers.R METHOD TABLE.csv SWEEPS SEED OUT")
sweeps <- as.integer(args[3])
seed <- as.integer(args[4])
if (is.na(sweeps) || sweeps < 10 || is.na(seed)) stop("SWEEPS (10 or more) and SEED are integers")
burn <- sweeps %/% 10
kept <- (burn + 1):sweeps

# BGGM indexes its cut points by level, so levels run from 1 without gaps.
y <- sapply(read.csv(args[2]), function(column) as.integer(factor(column)))
p <- ncol(y)

# `call` is evaluated lazily, so the package loads before the clock starts.
timed <- function(package, call) {
  suppressMessages(loadNamespace(package))
  set.seed(seed)
  capture.output(seconds <- system.time(fit <- call)[["elapsed"]])
  cat(seconds, "\n", sep = "")
  fit
}

pairs_of <- function(square) square[lower.tri(square)]

run_sbgcop <- function() {
  # Empty cells are sampled either way; impute = TRUE would only spend time storing them.
  fit <- timed("sbgcop", sbgcop::sbgcop.mcmc(
    y, nsamp = sweeps, odens = 1, impute = FALSE, seed = seed, verb = FALSE
  ))
  lapply(kept, function(s) pairs_of(fit$C.psamp[, , s]))
}

run_bdgraph <- function() {
  # `iter` counts edge flips, and a sweep makes `jump` of them (its default in long runs).
  # More cores would share R's one random stream between threads.
  jump <- max(1, p %/% 10)
  fit <- timed("BDgraph", BDgraph::bdgraph(
    y, method = "gcgm", not.cont = rep(1, p), iter = sweeps * jump, burnin = burn * jump,
    jump = jump, save = TRUE, cores = 1, verbose = FALSE
  ))
  # It keeps no draws of the precision, and its graphs count by their waiting times.
  # Reading the process at evenly spaced times gives rows of equal weight.
  clock <- cumsum(fit$all_weights)
  times <- (seq_along(kept) - 0.5) / length(kept) * clock[length(clock)]
  graphs <- fit$sample_graphs[fit$all_graphs[findInterval(times, clock) + 1]]
  lapply(strsplit(graphs, ""), function(bits) {
    edges <- matrix(0L, p, p)
    edges[upper.tri(edges)] <- as.integer(bits)
    pairs_of(t(edges))
  })
}

run_bggm <- function(mixed) {
  # "ordinal" drops incomplete rows and needs as many levels in every column.
  if (!mixed && (anyNA(y) || length(unique(apply(y, 2, max))) > 1)) {
    message("BGGM: empty cells or unequal numbers of levels, so type = \"mixed\"")
    mixed <- TRUE
  }
  # It runs and stores 50 sweeps beyond `iter`, so it cannot do fewer than 51.
  fit <- timed("BGGM", BGGM::estimate(
    y, type = if (mixed) "mixed" else "ordinal", impute = anyNA(y),
    iter = max(1, sweeps - 50), progress = FALSE, seed = seed
  ))
  # Partial correlations come with a zero diagonal; I minus them is a rescaled precision.
  lapply(kept, function(s) pairs_of(cov2cor(solve(diag(p) - fit$post_samp$pcors[, , s]))))
}

draws <- switch(args[1],
  sbgcop = run_sbgcop(),
  bdgraph = run_bdgraph(),
  BGGM = run_bggm(mixed = FALSE),
  `BGGM-mixed` = run_bggm(mixed = TRUE),
  stop("METHOD is sbgcop, bdgraph, BGGM or BGGM-mixed")
)
write.table(do.call(rbind, draws), args[5], sep = ",", row.names = FALSE, col.names = FALSE)
