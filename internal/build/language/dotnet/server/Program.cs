using System;
using System.Globalization;
using System.Linq;
using System.Net;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;
using Microsoft.AspNetCore.Server.Kestrel.Core;
using Microsoft.AspNetCore.Server.Kestrel.Transport.Sockets;
using Microsoft.Extensions.Logging.Abstractions;
using Microsoft.Extensions.Options;

namespace Rouse;

/// <summary>Loads the handler and then listens. With an argument, it only checks that the handler exists.</summary>
internal static class Program
{
    private static int Main(string[] arguments)
    {
        Handler handler;
        try
        {
            handler = new Handler((string)AppContext.GetData("Rouse.Assembly")!);
            if (arguments.Length > 0)
            {
                return 0;
            }
            handler.Load();
        }
        catch (MissingMemberException e)
        {
            return Fail(e.Message);
        }
        catch (TypeInitializationException e)
        {
            Exception cause = e.GetBaseException();
            var frames = $"{cause.StackTrace}".Split('\n').Where(frame => frame.Contains(":line ", StringComparison.Ordinal));
            return Fail($"{e.TypeName} cannot be loaded: {cause.GetType()}: {Cut(cause.Message)}\n{Cut(string.Join('\n', frames))}");
        }

        string limit = Handler.Setting("REQ_MB_LIMIT");
        if (!double.TryParse(limit.Length > 0 ? limit : "100", CultureInfo.InvariantCulture, out double megabytes) || megabytes is not (> 0 and <= 1000))
        {
            return Fail("REQ_MB_LIMIT must be a number of megabytes up to 1000, such as 10.");
        }
        Serve(new Calls(handler), (long)(megabytes * (1 << 20)));
        return 0;
    }

    // Kestrel without ASP.NET's host, whose configuration, logging and routing would slow the start.
    private static void Serve(Calls calls, long bodyLimit)
    {
        using var stop = PosixSignalRegistration.Create(PosixSignal.SIGTERM, _ => Environment.Exit(0));
        var options = new KestrelServerOptions
        {
            AddServerHeader = false,
            AllowSynchronousIO = true,
            RequestHeaderEncodingSelector = _ => Encoding.UTF8,
        };
        options.Limits.MaxRequestBodySize = bodyLimit;
        // The gateway has the limit on a request's head.
        options.Limits.MaxRequestLineSize = options.Limits.MaxRequestHeadersTotalSize = options.Limits.MaxRequestHeaderCount = 1 << 17;
        // An instance may be frozen for any time, and the gateway watches slow clients. With an infinite
        // timeout, Kestrel closes idle connections within a second.
        options.Limits.KeepAliveTimeout = options.Limits.RequestHeadersTimeout = TimeSpan.FromDays(3650);
        options.Limits.MinRequestBodyDataRate = options.Limits.MinResponseDataRate = null;
        options.Listen(IPAddress.Loopback, int.Parse(Handler.Setting("PORT"), CultureInfo.InvariantCulture), listen => listen.Use(Calls.KeepHalfOpen));
        var sockets = new SocketTransportFactory(Options.Create(new SocketTransportOptions { Backlog = 4096 }), NullLoggerFactory.Instance);
        using var server = new KestrelServer(Options.Create(options), sockets, NullLoggerFactory.Instance);
        server.StartAsync(calls, CancellationToken.None).GetAwaiter().GetResult();
        Thread.Sleep(Timeout.Infinite);
    }

    private static string Cut(string text) => text[..Math.Min(text.Length, 380)];

    private static int Fail(string message)
    {
        Console.Error.WriteLine(message);
        // A return would wait for the threads that the handler has started.
        Environment.Exit(1);
        return 1;
    }
}
