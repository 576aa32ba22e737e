module function

go 1.14

require example.test/greeting v1.0.0

replace example.test/greeting => ./greeting
