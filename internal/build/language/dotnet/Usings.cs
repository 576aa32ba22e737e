// What a source without a project file can use, as in a new ASP.NET project.
global using Microsoft.AspNetCore.Builder;
global using Microsoft.AspNetCore.Http;
global using System;
global using System.Collections.Generic;
global using System.IO;
global using System.Linq;
global using System.Net.Http;
global using System.Threading;
global using System.Threading.Tasks;
