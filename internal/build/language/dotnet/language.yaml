# There is no install step: the build restores packages, into a cache that outlasts it.
dotnet:
  title: .NET
  image: mcr.microsoft.com/dotnet/sdk:10.0
  suffix: .cs
  dependencyFile: project.csproj
  run: [dotnet, .rouse/app/Rouse.Server.dll]
dotnetcore2.0: {like: dotnet, version: "2.0"}
dotnetcore2.1: {like: dotnet, version: "2.1"}
dotnetcore2.2: {like: dotnet, version: "2.2"}
dotnetcore3.1: {like: dotnet, version: "3.1"}
