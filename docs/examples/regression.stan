data {
  int<lower=1> N;
  vector[N] x;
  vector[N] y;
  real<lower=0> slope_sd;
}
parameters {
  real slope;
  real<lower=0> sigma;
}
model {
  slope ~ normal(0, slope_sd);
  sigma ~ lognormal(0, 0.5);
  y ~ normal(slope * x, sigma);
}
generated quantities {
  real log_lik = normal_lpdf(y | slope * x, sigma);
}
