# Times the last expression of FOLDER/job.R, with the folder's arrays as variables.
folder <- commandArgs(trailingOnly = TRUE)[1]
shapes <- jsonlite::fromJSON(file.path(folder, "shapes.json"))
for (name in names(shapes)) {
  values <- readBin(file.path(folder, paste0(name, ".bin")), "double", prod(shapes[[name]]))
  if (length(shapes[[name]]) > 1) dim(values) <- shapes[[name]]
  assign(name, values)
}
.code <- parse(file.path(folder, "job.R"))
for (.step in head(.code, -1)) suppressMessages(eval(.step))
.timed <- function() {
  start <- Sys.time()
  .answer <<- suppressWarnings(eval(.code[[length(.code)]], globalenv()))
  as.numeric(Sys.time() - start, units = "secs")
}
.first <- .timed()
.times <- if (.first > 3) .first else .timed()
while (sum(.times) < 1.5) .times <- c(.times, .timed())
.result <- list(seconds = jsonlite::unbox(min(.first, median(.times))), answer = as.numeric(.answer))
cat("\n", jsonlite::toJSON(.result, digits = NA), "\n", sep = "")
