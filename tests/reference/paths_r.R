# Writes paths_r.json. Run it in this folder.
suppressMessages({library(multcomp); library(sandwich); library(maxstat); library(survival)})
set.seed(1)
birthwt <- read.csv("birthwt.csv"); veteran <- read.csv("veteran.csv"); pima <- read.csv("pima.csv")
exact <- GenzBretz(maxpts = 3e5, abseps = 1e-4)
tight <- glm.control(epsilon = 1e-14)

family_of <- function(models, term) {
  names(models) <- paste0("m", seq_along(models))
  joint <- glht(do.call(mmm, models), mlf(paste(term, "= 0")), vcov = sandwich)
  # With missing rows, mmm's sandwich errors are too small by the share of rows used. Its correlations are right.
  errors <- sapply(models, function(own) sqrt(sandwich(own)[term, term]))
  covariance <- cov2cor(vcov(joint)) * outer(errors, errors)
  tests <- glht(parm(coef(joint), covariance), diag(length(models)))
  adjust <- function(type) as.vector(summary(tests, test = adjusted(type, algorithm = exact))$test$pvalues)
  list(estimate = coef(tests), std_error = sqrt(diag(vcov(tests))),
       critical = qmvnorm(0.95, tail = "both.tails", corr = cov2cor(vcov(tests)), algorithm = exact)$quantile,
       single = adjust("single-step"), free = adjust("free"))
}

best_cut <- function(formula, data, scores) {
  found <- maxstat.test(formula, data, smethod = scores, pmethod = "condMC", B = 99999)
  list(cut = found$estimate, p_adjusted = as.vector(found$p.value), cuts = found$cuts)
}

# mmm matches rows by position, so a row outside a subset stays in the table, as missing.
paths <- list()
for (response in c("bp", "skin", "bmi")) for (rows in list(TRUE, pima$glu > 110)) for (extra in c("", "+ age")) {
  own <- pima
  own[!rows, response] <- NA
  paths[[length(paths) + 1]] <- lm(paste(response, "~ npreg", extra), own, na.action = na.exclude)
}

values <- list(
  births = family_of(list(
    glm(low ~ smoke, binomial, birthwt, control = tight),
    glm(low ~ smoke + lwt + race, binomial, birthwt, control = tight),
    glm(ptl ~ smoke + age, poisson, birthwt, control = tight),
    glm(ui ~ smoke, binomial, birthwt, control = tight),
    lm(lwt ~ smoke + race, birthwt)), "smoke"),
  veterans = family_of(list(
    coxph(Surv(time, status) ~ age, veteran),
    coxph(Surv(time, status) ~ age + celltype, veteran),
    lm(log(time) ~ age, veteran),
    lm(karno ~ age, veteran)), "age"),
  paths = family_of(paths, "npreg"),
  gaussian = best_cut(bmi ~ age, pima, "Data"),
  binomial = best_cut(low ~ lwt, birthwt, "Data"),
  cox = best_cut(Surv(time, status) ~ age, veteran, "LogRank"))

entries <- function(keys, texts, gap) paste0('"', keys, '": ', texts, collapse = gap)
numbers <- function(x) paste0("[", paste(signif(x, 10), collapse = ", "), "]")
cases <- sapply(values, function(own) paste0("{\n  ", entries(names(own), sapply(own, numbers), ",\n  "), "}"))
writeLines(paste0("{", entries(names(values), cases, ",\n"), "}"), "paths_r.json")
