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
  sigma ~ std_normal();
  y ~ normal(slope * x, sigma);
}
